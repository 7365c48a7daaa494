//===- RecordedEntry.h - An entry point, ready to run -----------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_RECORDEDENTRY_H
#define SNUG_LIB_RUNTIME_RECORDEDENTRY_H

#include "CommandPool.h"
#include "LoadedProgram.h"
#include "Script.h"

namespace snug::runtime {

/// What an entry point's commands refer to. All of it outlives them.
struct EntryResources {
  const LoadedProgram *program = nullptr;
  const Buffer *arena = nullptr;
  /// Empty if the host maps the arena.
  const Buffer *staging = nullptr;
  /// By block; empty for blocks of other kinds.
  std::span<const Buffer> stateBlocks;
};

class RecordedEntry {
public:
  static Result<RecordedEntry> record(const format::Entry &entry,
                                      const EntryResources &resources,
                                      bool poison);

  /// Runs to the stop point that is command `lastCommand`, or else to the end.
  Status run(size_t lastCommand);

private:
  RecordedEntry(const format::Entry &entry, const EntryResources &resources,
                CommandPool pool)
      : entry(&entry), resources(resources), pool(std::move(pool)) {}
  bool readPredicate(uint64_t offsetBytes) const;
  std::string describe(const Submission &submission) const;

  const format::Entry *entry;
  EntryResources resources;
  Script script;
  Owned<VkDescriptorPool> descriptors;
  CommandPool pool;
  /// By submission.
  std::vector<VkCommandBuffer> commandBuffers;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_RECORDEDENTRY_H
