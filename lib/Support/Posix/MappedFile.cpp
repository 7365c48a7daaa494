//===- MappedFile.cpp - A file's bytes, read-only -------------------------===//

#include "snug/Support/MappedFile.h"

#include "snug/Support/FileDescriptor.h"
#include "snug/Support/Sizes.h"
#include "snug/Support/Try.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

namespace snug {

Result<MappedFile> MappedFile::open(const std::string &path) {
  FileDescriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status = {};
  if (!descriptor.isOpen() || ::fstat(descriptor.get(), &status) != 0)
    return makeFileError("open", path);

  MappedFile file;
  if (S_ISFIFO(status.st_mode)) {
    SNUG_TRY_LET(bytes, readToEnd(descriptor, path));
    file.piped = std::move(bytes);
    return file;
  }
  if (!S_ISREG(status.st_mode))
    return Error{"cannot read " + path + ": it is not a regular file"};
  auto sizeBytes = static_cast<size_t>(status.st_size);
  if (sizeBytes == 0) // mmap refuses an empty range.
    return file;
  void *start =
      ::mmap(nullptr, sizeBytes, PROT_READ, MAP_PRIVATE, descriptor.get(), 0);
  if (start == MAP_FAILED)
    return makeFileError("map", path);
  file.mapping = {static_cast<std::byte *>(start), sizeBytes};
  return file;
}

MappedFile::MappedFile(MappedFile &&other) noexcept
    : mapping(std::exchange(other.mapping, {})), piped(std::move(other.piped)) {
}

MappedFile::~MappedFile() {
  if (!mapping.empty())
    ::munmap(mapping.data(), mapping.size());
}

std::span<const std::byte> MappedFile::getBytes() const {
  if (mapping.empty())
    return piped;
  return mapping;
}

void MappedFile::release(std::span<const std::byte> part) const {
  if (mapping.empty() || part.empty())
    return;
  // A page fault maps the neighbouring pages too, released ones among them, so
  // go back as far as one fault can reach.
  constexpr uint64_t faultReachBytes = 2 << 20;
  uint64_t begin = part.data() - mapping.data();
  uint64_t end = begin + part.size();
  begin = roundDown(begin - std::min(begin, faultReachBytes),
                    ::sysconf(_SC_PAGESIZE));
  // Only advice: if it fails, the pages stay resident.
  ::madvise(mapping.data() + begin, end - begin, MADV_DONTNEED);
}

} // namespace snug
