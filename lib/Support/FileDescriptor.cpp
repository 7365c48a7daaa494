//===- FileDescriptor.cpp - Reads and writes that finish or fail ----------===//

#include "snug/Support/FileDescriptor.h"

#include "snug/Support/Try.h"

#include <array>

namespace snug {

Status readFully(const FileDescriptor &file, uint64_t offsetBytes,
                 std::span<std::byte> bytes, const std::string &path) {
  while (!bytes.empty()) {
    SNUG_TRY_LET(count, readSome(file, offsetBytes, bytes, path));
    if (count == 0)
      return Error{"cannot read " + path + ": it was truncated while open",
                   ErrorKind::BadFile};
    bytes = bytes.subspan(count);
    offsetBytes += count;
  }
  return {};
}

Status writeFully(const FileDescriptor &file,
                  std::optional<uint64_t> offsetBytes,
                  std::span<const std::byte> bytes, const std::string &path) {
  while (!bytes.empty()) {
    SNUG_TRY_LET(count, writeSome(file, offsetBytes, bytes, path));
    bytes = bytes.subspan(count);
    if (offsetBytes)
      *offsetBytes += count;
  }
  return {};
}

Result<std::vector<std::byte>> readToEnd(const FileDescriptor &file,
                                         const std::string &path) {
  std::vector<std::byte> bytes;
  std::array<std::byte, 16 << 10> chunk;
  while (true) {
    SNUG_TRY_LET(count, readSome(file, std::nullopt, chunk, path));
    if (count == 0)
      return bytes;
    bytes.insert(bytes.end(), chunk.data(), chunk.data() + count);
  }
}

} // namespace snug
