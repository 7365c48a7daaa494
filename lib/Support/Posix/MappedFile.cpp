//===- MappedFile.cpp - Mapping a file on POSIX ---------------------------===//

#include "snug/Support/MappedFile.h"

#include "snug/Support/Sizes.h"

#include <algorithm>
#include <sys/mman.h>
#include <unistd.h>

namespace snug {

Status MappedFile::map(const FileDescriptor &file, size_t sizeBytes,
                       const std::string &path) {
  void *start =
      ::mmap(nullptr, sizeBytes, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED)
    return makeFileError("map", path);
  mapping = {static_cast<std::byte *>(start), sizeBytes};
  return {};
}

MappedFile::~MappedFile() {
  if (!mapping.empty())
    ::munmap(mapping.data(), mapping.size());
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
