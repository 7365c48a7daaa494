//===- MappedFile.cpp - Mapping a file on Windows -------------------------===//

#include "snug/Support/MappedFile.h"

#include "Win32.h"

namespace snug {

Status MappedFile::map(const FileDescriptor &file, size_t sizeBytes,
                       const std::string &path) {
  HANDLE created = ::CreateFileMappingW(win32::getHandle(file), nullptr,
                                        PAGE_READONLY, 0, 0, nullptr);
  if (!created)
    return win32::makeError("map", path);
  // The view keeps the section alive.
  FileDescriptor section = win32::own(created);
  void *start = ::MapViewOfFile(created, FILE_MAP_READ, 0, 0, sizeBytes);
  if (!start)
    return win32::makeError("map", path);
  mapping = {static_cast<std::byte *>(start), sizeBytes};
  return {};
}

MappedFile::~MappedFile() {
  if (!mapping.empty())
    ::UnmapViewOfFile(mapping.data());
}

// Unlocking pages that are not locked takes them out of the working set.
void MappedFile::release(std::span<const std::byte> part) const {
  if (!mapping.empty() && !part.empty())
    ::VirtualUnlock(const_cast<std::byte *>(part.data()), part.size());
}

} // namespace snug
