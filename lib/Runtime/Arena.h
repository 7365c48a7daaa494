//===- Arena.h - The memory that calls take turns in ------------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_ARENA_H
#define SNUG_LIB_RUNTIME_ARENA_H

#include "Device.h"
#include "Transfer.h"

namespace snug::runtime {

class Instance;

/// With the staging through which tensors enter and leave it. Whoever uses it,
/// or one of its tenants, holds `mutex`.
class Arena {
public:
  explicit Arena(std::shared_ptr<Device> device) : device(std::move(device)) {}

  const std::shared_ptr<Device> &getDevice() const { return device; }

  /// Grows to fit `program`. Growing loses the contents, even if it fails.
  Status reserve(const format::Program &program);

  /// Changes when the buffers do, and is never 0 while they exist.
  uint64_t getGeneration() const { return generation; }
  const Buffer &getBuffer() const { return buffer; }
  Transfer &getTransfer() { return *transfer; }

  std::mutex mutex;
  std::vector<Instance *> tenants;
  /// The tenant whose inputs and results it holds.
  const Instance *occupant = nullptr;

private:
  std::shared_ptr<Device> device;
  Buffer buffer;
  std::optional<Transfer> transfer;
  uint64_t stagingBytes = 0;
  uint64_t generation = 0;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_ARENA_H
