//===- AtomicFile.cpp - A file that is whole or absent --------------------===//
// The temporary lies beside its destination, since a rename is atomic only
// within one file system. It takes the permissions of a file that it replaces,
// and reaches the disk before the rename, so a power cut leaves one of the two.
//===----------------------------------------------------------------------===//

#include "snug/Support/AtomicFile.h"

#include "snug/Support/Try.h"

namespace snug {

Status AtomicFile::start() {
  if (path.empty())
    return Error{"cannot write to an empty path"};
  return findDestination();
}

Result<AtomicFile> AtomicFile::create(const std::string &path) {
  AtomicFile file(path);
  SNUG_TRY(file.start());
  SNUG_TRY(file.openTemporary());
  return file;
}

AtomicFile::AtomicFile(AtomicFile &&other) noexcept
    : path(std::move(other.path)), resolvedPath(std::move(other.resolvedPath)),
      temporaryPath(std::exchange(other.temporaryPath, {})),
      temporary(std::move(other.temporary)), stream(std::move(other.stream)) {}

AtomicFile::~AtomicFile() {
  temporary.close();
  if (std::error_code ignored; !temporaryPath.empty())
    std::filesystem::remove(temporaryPath, ignored);
}

Status AtomicFile::writeAt(uint64_t offsetBytes,
                           std::span<const std::byte> bytes) {
  return writeFully(temporary, offsetBytes, bytes, path);
}

Status AtomicFile::readAt(uint64_t offsetBytes,
                          std::span<std::byte> bytes) const {
  return readFully(temporary, offsetBytes, bytes, path);
}

Status AtomicFile::copyTo(const FileDescriptor &file) const {
  std::vector<std::byte> chunk(1 << 20);
  for (uint64_t offsetBytes = 0;;) {
    SNUG_TRY_LET(count, readSome(temporary, offsetBytes, chunk, path));
    if (count == 0)
      return {};
    SNUG_TRY(writeFully(file, std::nullopt, {chunk.data(), count}, path));
    offsetBytes += count;
  }
}

Status AtomicFile::commit() {
  if (!stream.isOpen())
    return syncAndRename();
  SNUG_TRY(copyTo(stream));
  if (!stream.close())
    return makeFileError("write", path);
  return {};
}

Status writeFileAtomically(const std::string &path, std::string_view contents) {
  std::span<const std::byte> bytes = std::as_bytes(std::span(contents));
  AtomicFile file(path);
  SNUG_TRY(file.start());
  if (file.stream.isOpen())
    return writeFully(file.stream, std::nullopt, bytes, path);
  SNUG_TRY(file.openTemporary());
  SNUG_TRY(file.writeAt(0, bytes));
  return file.commit();
}

} // namespace snug
