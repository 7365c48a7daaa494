//===- MappedFile.h - A file's bytes, read-only -----------------*- C++ -*-===//

#ifndef SNUG_SUPPORT_MAPPEDFILE_H
#define SNUG_SUPPORT_MAPPEDFILE_H

#include "snug/Support/FileDescriptor.h"

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace snug {

/// Maps a regular file. A pipe cannot be mapped, and is read into memory.
class MappedFile {
public:
  static Result<MappedFile> open(const std::string &path);
  MappedFile(MappedFile &&other) noexcept;
  ~MappedFile();

  std::span<const std::byte> getBytes() const;

  /// Drops the pages of `part` from the resident set. They stay readable.
  void release(std::span<const std::byte> part) const;

private:
  MappedFile() = default;
  Status map(const FileDescriptor &file, size_t sizeBytes,
             const std::string &path);

  std::span<std::byte> mapping;
  std::vector<std::byte> piped;
};

} // namespace snug

#endif // SNUG_SUPPORT_MAPPEDFILE_H
