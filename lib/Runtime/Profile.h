//===- Profile.h - The time of each dispatch and upload ---------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_PROFILE_H
#define SNUG_LIB_RUNTIME_PROFILE_H

#include "Context.h"
#include "Script.h"

namespace snug::runtime {

/// Of one command in the latest call.
struct Timing {
  /// Its position in the entry point.
  size_t command = 0;
  uint64_t runCount = 0;
  double nanoseconds = 0;
};

/// Only `create` allocates.
class Profile {
public:
  /// Fails if the device's queue has no timestamps.
  static Result<Profile> create(const Context &context,
                                const format::Entry &entry,
                                const Script &script);

  /// A submission starts with this, and has a timestamp before and after each
  /// launch.
  void recordStart(VkCommandBuffer commands);
  void recordTimestamp(VkCommandBuffer commands);

  void clear();
  /// Takes the timestamps of a submission that has just run.
  Status collect(const Submission &submission);
  void add(size_t command, uint64_t runCount, double nanoseconds);

  /// One for each dispatch and copy, in order.
  const std::vector<Timing> &getTimings() const { return timings; }

private:
  explicit Profile(const Context &context) : context(&context) {}

  const Context *context;
  Owned<VkQueryPool> queries;
  uint32_t recordedCount = 0;
  /// Timestamps wrap around at their valid bits.
  uint64_t tickMask = 0;
  std::vector<uint64_t> ticks;
  std::vector<Timing> timings;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_PROFILE_H
