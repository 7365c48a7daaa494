//===- RecordEntry.h - Record an entry point's commands ---------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_RECORDENTRY_H
#define SNUG_LIB_RUNTIME_RECORDENTRY_H

#include "Buffer.h"
#include "CommandList.h"
#include "Pipeline.h"
#include "snug/Format/Program.h"

#include <span>

namespace snug::runtime {

/// What an entry point's commands refer to.
struct EntryResources {
  /// By kernel.
  std::span<const Pipeline> pipelines;
  /// By block.
  std::span<const VkBuffer> blocks;
  /// If not null, the arena, whose dead bytes are to be overwritten.
  const Buffer *poisonedArena = nullptr;
};

struct RecordedEntry {
  Owned<VkDescriptorPool> descriptors;
  CommandList commands;
};

Result<RecordedEntry> recordEntry(Context &context, const format::Entry &entry,
                                  const EntryResources &resources);

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_RECORDENTRY_H
