//===- Recorder.h - Submissions as command buffers --------------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_RECORDER_H
#define SNUG_LIB_RUNTIME_RECORDER_H

#include "Arena.h"
#include "CommandPool.h"
#include "LoadedProgram.h"
#include "Profile.h"
#include "Script.h"
#include "SpillStore.h"

namespace snug::runtime {

/// What an entry point's commands refer to. All of it outlives them.
struct EntryResources {
  const LoadedProgram *program = nullptr;
  ArenaMap arena;
  Transfer *transfer = nullptr;
  /// By block; empty for blocks of other kinds.
  std::span<const Buffer> stateBlocks;
  SpillStore *spills = nullptr;
};

/// With room for a set for each dispatch; null if none has a binding.
Result<Owned<VkDescriptorPool>>
createDescriptorPool(const Context &context, const format::Entry &entry);

/// A buffer from `pool` for each submission. `profile` may be null.
Result<std::vector<VkCommandBuffer>>
recordScript(const Script &script, const format::Entry &entry,
             const EntryResources &resources, CommandPool &pool,
             VkDescriptorPool descriptorPool, Profile *profile);

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_RECORDER_H
