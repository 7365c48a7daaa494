//===- AtomicFile.h - A file that is whole or absent ------------*- C++ -*-===//

#ifndef SNUG_SUPPORT_ATOMICFILE_H
#define SNUG_SUPPORT_ATOMICFILE_H

#include "snug/Support/FileDescriptor.h"
#include "snug/Support/Result.h"

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace snug {

/// Collects bytes in a temporary file, which `commit` renames to the path; the
/// destructor removes it otherwise. A symbolic link is followed. A device, a
/// pipe or a path such as /dev/stdout is never renamed over: `commit` copies
/// the bytes into it.
class AtomicFile {
public:
  static Result<AtomicFile> create(const std::string &path);
  AtomicFile(AtomicFile &&other) noexcept;
  ~AtomicFile();

  /// Bytes that are skipped over read as zero.
  Status writeAt(uint64_t offsetBytes, std::span<const std::byte> bytes);
  Status readAt(uint64_t offsetBytes, std::span<std::byte> bytes) const;
  Status commit();

private:
  friend Status writeFileAtomically(const std::string &path,
                                    std::string_view contents);

  explicit AtomicFile(std::string path) : path(std::move(path)) {}
  Status start();
  Status copyTo(const FileDescriptor &file) const;

  // Each system has its own of these three.
  /// Sets `stream`, or else `resolvedPath`.
  Status findDestination();
  Status openTemporary();
  Status syncAndRename();

  /// As the user wrote it, for messages.
  std::string path;
  std::filesystem::path resolvedPath;
  /// Empty while the temporary has no name.
  std::filesystem::path temporaryPath;
  FileDescriptor temporary;
  /// Open when the destination is not a regular file.
  FileDescriptor stream;
};

/// Writes a whole file as `AtomicFile` does, but straight into a destination
/// that is not a regular file.
Status writeFileAtomically(const std::string &path, std::string_view contents);

} // namespace snug

#endif // SNUG_SUPPORT_ATOMICFILE_H
