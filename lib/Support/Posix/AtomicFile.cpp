//===- AtomicFile.cpp - A file that is whole or absent --------------------===//
// The temporary lies beside its destination, since a rename is atomic only
// within one file system. Where that file system allows, it has no name until
// it is complete, so even SIGKILL leaves nothing behind. A file that
// replaces another takes its permissions, and reaches the disk before the
// rename, so that a power cut leaves one of the two.
//===----------------------------------------------------------------------===//

#include "snug/Support/AtomicFile.h"

#include "snug/Support/Try.h"

#include <charconv>
#include <csignal>
#include <fcntl.h>
#include <filesystem>
#include <optional>
#include <sys/stat.h>
#include <vector>

namespace snug {
namespace {

namespace fs = std::filesystem;

constexpr int maxLinkDepth = 40;
constexpr size_t copyChunkBytes = 1 << 20;

/// The number in a path such as /dev/fd/1 or /proc/self/fd/1.
std::optional<int> getOwnDescriptor(const fs::path &path) {
  std::error_code ignored;
  if (!fs::equivalent(path.parent_path(), "/dev/fd", ignored) &&
      !fs::equivalent(path.parent_path(), "/proc/self/fd", ignored))
    return std::nullopt;
  std::string name = path.filename();
  const char *end = name.data() + name.size();
  int number = 0;
  auto parsed = std::from_chars(name.data(), end, number);
  if (parsed.ec != std::errc() || parsed.ptr != end)
    return std::nullopt;
  return number;
}

/// Either a regular file to replace, or an open stream to write into.
struct Destination {
  fs::path file;
  FileDescriptor stream;
};

Result<Destination> streamOrError(int descriptor, const std::string &path) {
  if (descriptor < 0)
    return makeFileError("write", path);
  return Destination{.stream = FileDescriptor(descriptor)};
}

Result<Destination> findDestination(const std::string &path) {
  if (path.empty())
    return Error{"cannot write to an empty path"};
  fs::path current = path;
  for (int depth = 0; depth < maxLinkDepth; ++depth) {
    // Opening it anew would not share the position of a redirected stdout.
    if (std::optional<int> number = getOwnDescriptor(current))
      return streamOrError(::fcntl(*number, F_DUPFD_CLOEXEC, 0), path);
    std::error_code failure;
    fs::file_status status = fs::symlink_status(current, failure);
    if (!fs::exists(status) || fs::is_regular_file(status))
      return Destination{.file = current};
    if (!fs::is_symlink(status))
      return streamOrError(::open(path.c_str(), O_WRONLY | O_CLOEXEC), path);
    current = current.parent_path() / fs::read_symlink(current, failure);
    if (failure)
      return makeFileError("write", path, failure.value());
  }
  return makeFileError("write", path, ELOOP);
}

Status writeAll(const FileDescriptor &file, std::span<const std::byte> bytes,
                const std::string &path) {
  while (!bytes.empty()) {
    ssize_t written = ::write(file.get(), bytes.data(), bytes.size());
    if (written >= 0)
      bytes = bytes.subspan(written);
    else if (errno != EINTR)
      return makeFileError("write", path);
  }
  return {};
}

/// Holds this thread's signals, such as Ctrl-C, while it exists.
class SignalPause {
public:
  SignalPause() {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, &previous);
  }
  SignalPause(const SignalPause &) = delete;
  ~SignalPause() { ::pthread_sigmask(SIG_SETMASK, &previous, nullptr); }

private:
  sigset_t previous = {};
};

/// Gives the first temporary name in `folder` for which `claim` succeeds.
template <typename Claim>
Result<std::string> claimName(const fs::path &folder, const std::string &path,
                              Claim claim) {
  std::string prefix = folder / (".snug-" + std::to_string(::getpid()) + "-");
  for (unsigned attempt = 0;; ++attempt) {
    std::string candidate = prefix + std::to_string(attempt) + ".tmp";
    if (claim(candidate))
      return candidate;
    if (errno != EEXIST)
      return makeFileError("write", path);
  }
}

/// The only name that a file opened with O_TMPFILE has.
std::string getProcPath(const FileDescriptor &file) {
  return "/proc/self/fd/" + std::to_string(file.get());
}

/// Not open if the system or the file system has no such files.
FileDescriptor openNameless(const std::string &folder) {
#ifdef O_TMPFILE
  FileDescriptor file(::open(folder.empty() ? "." : folder.c_str(),
                             O_TMPFILE | O_RDWR | O_CLOEXEC, 0666));
  if (file.isOpen() && ::access(getProcPath(file).c_str(), F_OK) == 0)
    return file;
#endif
  return {};
}

} // namespace

Result<AtomicFile> AtomicFile::create(const std::string &path) {
  SNUG_TRY_LET(destination, findDestination(path));
  AtomicFile file(path);
  file.resolvedPath = destination.file;
  file.stream = std::move(destination.stream);
  std::error_code failure;
  fs::path folder = file.stream.isOpen() ? fs::temp_directory_path(failure)
                                         : destination.file.parent_path();
  if (failure)
    return makeFileError("find a temporary folder for", path, failure.value());
  SNUG_TRY(file.openTemporary(folder));
  // Some file systems have no permissions to keep.
  if (struct stat old = {}; ::stat(file.resolvedPath.c_str(), &old) == 0)
    ::fchmod(file.temporary.get(), old.st_mode & ACCESSPERMS);
  return file;
}

AtomicFile::AtomicFile(AtomicFile &&other) noexcept
    : path(std::move(other.path)), resolvedPath(std::move(other.resolvedPath)),
      temporaryPath(std::exchange(other.temporaryPath, {})),
      temporary(std::move(other.temporary)), stream(std::move(other.stream)) {}

AtomicFile::~AtomicFile() {
  if (!temporaryPath.empty())
    ::unlink(temporaryPath.c_str());
}

// Unlike mkstemp, this gives the file the permissions that the umask asks for.
Status AtomicFile::openTemporary(const std::string &folder) {
  temporary = openNameless(folder);
  if (temporary.isOpen())
    return {};
  int descriptor = -1;
  auto openNew = [&](const std::string &name) {
    descriptor =
        ::open(name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return descriptor >= 0;
  };
  SNUG_TRY_LET(name, claimName(folder, path, openNew));
  temporary = FileDescriptor(descriptor);
  temporaryPath = std::move(name);
  return {};
}

Status AtomicFile::writeAt(uint64_t offsetBytes,
                           std::span<const std::byte> bytes) {
  if (::lseek(temporary.get(), static_cast<off_t>(offsetBytes), SEEK_SET) < 0)
    return makeFileError("write", path);
  return writeAll(temporary, bytes, path);
}

Status AtomicFile::readAt(uint64_t offsetBytes,
                          std::span<std::byte> bytes) const {
  return readFully(temporary, offsetBytes, bytes, path);
}

Status AtomicFile::copyToStream() {
  off_t sizeBytes = ::lseek(temporary.get(), 0, SEEK_END);
  if (sizeBytes < 0)
    return makeFileError("read back", path);
  std::vector<std::byte> chunk;
  for (off_t offset = 0; offset < sizeBytes; offset += copyChunkBytes) {
    chunk.resize(std::min<uint64_t>(copyChunkBytes, sizeBytes - offset));
    SNUG_TRY(readAt(offset, chunk));
    SNUG_TRY(writeAll(stream, chunk, path));
  }
  if (!temporary.close() || !stream.close())
    return makeFileError("write", path);
  return {};
}

Status AtomicFile::commit() {
  if (stream.isOpen())
    return copyToStream();
  if (::access(resolvedPath.c_str(), F_OK) == 0 &&
      ::fsync(temporary.get()) != 0 && errno != EINVAL)
    return makeFileError("write", path);
  // A link cannot replace a file, so the temporary has a name for a moment.
  SignalPause pause;
  if (temporaryPath.empty()) {
    std::string source = getProcPath(temporary);
    auto link = [&](const std::string &name) {
      return ::linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.c_str(),
                      AT_SYMLINK_FOLLOW) == 0;
    };
    SNUG_TRY_LET(name,
                 claimName(fs::path(resolvedPath).parent_path(), path, link));
    temporaryPath = std::move(name);
  }
  if (!temporary.close() ||
      ::rename(temporaryPath.c_str(), resolvedPath.c_str()) != 0)
    return makeFileError("write", path);
  temporaryPath.clear();
  return {};
}

Status writeFileAtomically(const std::string &path, std::string_view contents) {
  std::span<const std::byte> bytes = std::as_bytes(std::span(contents));
  SNUG_TRY_LET(destination, findDestination(path));
  if (destination.stream.isOpen())
    return writeAll(destination.stream, bytes, path);
  SNUG_TRY_LET(file, AtomicFile::create(path));
  SNUG_TRY(file.writeAt(0, bytes));
  return file.commit();
}

} // namespace snug
