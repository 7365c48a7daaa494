//===- ScratchFile.h - Bytes kept on disk instead of in memory --*- C++ -*-===//

#ifndef SNUG_LIB_DRIVER_SCRATCHFILE_H
#define SNUG_LIB_DRIVER_SCRATCHFILE_H

#include "snug/Support/FileDescriptor.h"
#include "snug/Support/MappedFile.h"

#include <cstdint>

namespace snug {

/// A temporary file without a name, so that no failure can leave it behind. It
/// is made at the first `append`.
class ScratchFile {
public:
  Status append(std::string_view bytes);
  uint64_t getSizeBytes() const { return sizeBytes; }

  /// The mapping outlives this object. Needs an earlier `append`.
  Result<MappedFile> map() const;

private:
  Status write(std::string_view bytes);

  /// For messages.
  std::string name;
  FileDescriptor file;
  uint64_t sizeBytes = 0;
};

/// Maps a regular file, or what a pipe holds after copying it to a scratch
/// file.
Result<MappedFile> mapOrCopy(const std::string &path);

} // namespace snug

#endif // SNUG_LIB_DRIVER_SCRATCHFILE_H
