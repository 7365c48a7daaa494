//===- FileDescriptor.cpp - An open file on POSIX -------------------------===//

#include "snug/Support/FileDescriptor.h"

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace snug {
namespace {

/// macOS refuses a longer read or write.
constexpr size_t maxTransferBytes = INT_MAX;

Result<size_t> transferPastSignals(std::string_view verb,
                                   const std::string &path, auto transfer) {
  while (true) {
    if (ssize_t count = transfer(); count >= 0)
      return static_cast<size_t>(count);
    if (errno != EINTR)
      return makeFileError(verb, path);
  }
}

} // namespace

Result<FileDescriptor> FileDescriptor::openToRead(const std::string &path) {
  FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.isOpen())
    return makeFileError("open", path);
  return file;
}

Result<FileDescriptor> FileDescriptor::createScratch(const std::string &folder,
                                                     const std::string &name) {
  std::string path = folder + "/snug-XXXXXX";
  FileDescriptor file(::mkostemp(path.data(), O_CLOEXEC));
  if (!file.isOpen() || ::unlink(path.c_str()) != 0)
    return makeFileError("write", name);
  return file;
}

Result<FileDescriptor> FileDescriptor::duplicate(intptr_t number,
                                                 const std::string &path) {
  if (!std::in_range<int>(number))
    return makeFileError("open", path, EBADF);
  FileDescriptor file(::fcntl(static_cast<int>(number), F_DUPFD_CLOEXEC, 0));
  if (!file.isOpen())
    return makeFileError("open", path);
  return file;
}

bool FileDescriptor::close() {
  return !isOpen() || ::close(std::exchange(number, -1)) == 0;
}

Result<FileStatus> getStatus(const FileDescriptor &file,
                             const std::string &path) {
  struct stat status = {};
  if (::fstat(file.get(), &status) != 0)
    return makeFileError("read", path);
  if (!S_ISREG(status.st_mode))
    return FileStatus{S_ISFIFO(status.st_mode) ? FileStatus::Kind::Pipe
                                               : FileStatus::Kind::Other};
#ifdef __APPLE__
  timespec modified = status.st_mtimespec;
#else
  timespec modified = status.st_mtim;
#endif
  return FileStatus{FileStatus::Kind::Regular, uint64_t(status.st_size),
                    uint64_t(modified.tv_sec) * 1'000'000'000 +
                        modified.tv_nsec};
}

Result<size_t> readSome(const FileDescriptor &file,
                        std::optional<uint64_t> offsetBytes,
                        std::span<std::byte> bytes, const std::string &path) {
  size_t count = std::min(bytes.size(), maxTransferBytes);
  return transferPastSignals("read", path, [&] {
    return offsetBytes
               ? ::pread(file.get(), bytes.data(), count, off_t(*offsetBytes))
               : ::read(file.get(), bytes.data(), count);
  });
}

Result<size_t> writeSome(const FileDescriptor &file,
                         std::optional<uint64_t> offsetBytes,
                         std::span<const std::byte> bytes,
                         const std::string &path) {
  size_t count = std::min(bytes.size(), maxTransferBytes);
  return transferPastSignals("write", path, [&] {
    return offsetBytes
               ? ::pwrite(file.get(), bytes.data(), count, off_t(*offsetBytes))
               : ::write(file.get(), bytes.data(), count);
  });
}

} // namespace snug
