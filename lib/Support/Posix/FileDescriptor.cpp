//===- FileDescriptor.cpp - Reads that finish or fail ---------------------===//

#include "snug/Support/FileDescriptor.h"

#include <array>

namespace snug {

Status readFully(const FileDescriptor &file, uint64_t offsetBytes,
                 std::span<std::byte> bytes, const std::string &path) {
  while (!bytes.empty()) {
    ssize_t count = ::pread(file.get(), bytes.data(), bytes.size(),
                            static_cast<off_t>(offsetBytes));
    if (count < 0 && errno == EINTR)
      continue;
    if (count < 0)
      return makeFileError("read", path);
    if (count == 0)
      return Error{"cannot read " + path + ": it was truncated while open",
                   ErrorKind::BadFile};
    bytes = bytes.subspan(count);
    offsetBytes += count;
  }
  return {};
}

Result<std::vector<std::byte>> readToEnd(const FileDescriptor &file,
                                         const std::string &path) {
  std::vector<std::byte> bytes;
  std::array<std::byte, 16 << 10> chunk;
  while (ssize_t count = ::read(file.get(), chunk.data(), chunk.size())) {
    if (count > 0)
      bytes.insert(bytes.end(), chunk.begin(), chunk.begin() + count);
    else if (errno != EINTR)
      return makeFileError("read", path);
  }
  return bytes;
}

} // namespace snug
