//===- Arena.h - The memory that calls take turns in ------------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_ARENA_H
#define SNUG_LIB_RUNTIME_ARENA_H

#include "Device.h"
#include "Transfer.h"

namespace snug::runtime {

class Instance;

/// A byte of a buffer.
struct Address {
  const Buffer &buffer;
  uint64_t offsetBytes = 0;
};

/// An arena's buffers, by the offsets of one program.
struct ArenaMap {
  Address locate(uint64_t offsetBytes) const {
    if (segmentBytes == 0)
      return {segments.front(), offsetBytes};
    return {segments[offsetBytes / segmentBytes], offsetBytes % segmentBytes};
  }

  std::span<const Buffer> segments;
  /// As in `format::Block`.
  uint64_t segmentBytes = 0;
};

/// Includes the staging through which tensors enter and leave it. Whoever uses
/// it, or one of its tenants, holds `mutex`.
class Arena {
public:
  explicit Arena(std::shared_ptr<Device> device) : device(std::move(device)) {}

  const std::shared_ptr<Device> &getDevice() const { return device; }

  /// Grows to fit `program`. Growing loses the contents, even if it fails.
  Status reserve(const format::Program &program);

  /// Changes when the buffers do, and is never 0 while they exist.
  uint64_t getGeneration() const { return generation; }
  /// It must have been reserved for `program`.
  ArenaMap getMap(const format::Program &program) const;
  Transfer &getTransfer() { return *transfer; }

  std::mutex mutex;
  std::vector<Instance *> tenants;
  /// The tenant whose inputs and results it holds.
  const Instance *occupant = nullptr;

private:
  std::shared_ptr<Device> device;
  /// At least one while there is a `transfer`, though it may be empty.
  std::vector<Buffer> segments;
  std::optional<Transfer> transfer;
  uint64_t stagingBytes = 0;
  uint64_t generation = 0;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_ARENA_H
