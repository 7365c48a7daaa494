//===- MappedFile.cpp - A file's bytes, read-only -------------------------===//

#include "snug/Support/MappedFile.h"

#include "snug/Support/Try.h"

namespace snug {

Result<MappedFile> MappedFile::open(const std::string &path) {
  SNUG_TRY_LET(descriptor, FileDescriptor::openToRead(path));
  SNUG_TRY_LET(status, getStatus(descriptor, path));
  MappedFile file;
  if (status.kind == FileStatus::Kind::Pipe) {
    SNUG_TRY_LET(bytes, readToEnd(descriptor, path));
    file.piped = std::move(bytes);
  } else if (status.kind != FileStatus::Kind::Regular) {
    return Error{"cannot read " + path + ": it is not a regular file"};
  } else if (status.sizeBytes != 0) { // No system maps an empty range.
    SNUG_TRY(file.map(descriptor, status.sizeBytes, path));
  }
  return file;
}

MappedFile::MappedFile(MappedFile &&other) noexcept
    : mapping(std::exchange(other.mapping, {})), piped(std::move(other.piped)) {
}

std::span<const std::byte> MappedFile::getBytes() const {
  if (mapping.empty())
    return piped;
  return mapping;
}

} // namespace snug
