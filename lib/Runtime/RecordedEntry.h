//===- RecordedEntry.h - An entry point, ready to run -----------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_RECORDEDENTRY_H
#define SNUG_LIB_RUNTIME_RECORDEDENTRY_H

#include "Recorder.h"

namespace snug::runtime {

/// `snug_instance_options` explains the fields.
struct RunOptions {
  bool poison = false;
  bool profile = false;
};

class RecordedEntry {
public:
  static Result<RecordedEntry> record(const format::Entry &entry,
                                      const EntryResources &resources,
                                      RunOptions options);

  /// Runs to the stop point that is command `lastCommand`, or else to the end.
  Status run(size_t lastCommand, const std::atomic<bool> &isCancelled);

  /// Null unless it was recorded for that.
  const Profile *getProfile() const { return profile ? &*profile : nullptr; }

private:
  RecordedEntry(const format::Entry &entry, const EntryResources &resources,
                CommandPool pool)
      : entry(&entry), resources(resources), pool(std::move(pool)) {}
  Status submit(const Instruction &instruction, size_t next, uint64_t trip);
  /// `trip` is that of the innermost counted loop.
  Status upload(const Instruction &instruction, uint64_t trip);
  /// Says whether it has crossed between the host and the device.
  Result<bool> copy(const Instruction &instruction, uint64_t trip);
  bool readPredicate(uint64_t offsetBytes) const;
  std::string describe(const Submission &submission) const;
  std::string describe(size_t command) const;

  const format::Entry *entry;
  EntryResources resources;
  Script script;
  Owned<VkDescriptorPool> descriptors;
  std::optional<Profile> profile;
  CommandPool pool;
  /// By submission.
  std::vector<VkCommandBuffer> commandBuffers;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_RECORDEDENTRY_H
