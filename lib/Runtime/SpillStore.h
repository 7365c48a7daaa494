//===- SpillStore.h - Intermediates outside the device ----------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_SPILLSTORE_H
#define SNUG_LIB_RUNTIME_SPILLSTORE_H

#include "Arena.h"
#include "snug/Support/FileDescriptor.h"

#include <cstdlib>

namespace snug::runtime {

/// In the host's memory, or in a file that has no name.
class SpillStore {
public:
  /// An empty `folder` means memory.
  static Result<SpillStore> create(uint64_t sizeBytes,
                                   const std::string &folder);

  /// Allocates nothing. A copy to the arena is complete after
  /// `transfer.flush()`.
  Status run(const format::SpillCopy &copy, uint64_t trip,
             const ArenaMap &arena, Transfer &transfer);

private:
  Status read(uint64_t offsetBytes, std::span<std::byte> bytes) const;
  Status write(uint64_t offsetBytes, std::span<const std::byte> bytes);

  struct Free {
    void operator()(std::byte *bytes) const { std::free(bytes); }
  };
  std::unique_ptr<std::byte, Free> memory;
  FileDescriptor file;
  /// For messages.
  std::string fileName;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_SPILLSTORE_H
