//===- CommandPool.h - Record commands, and run them ------------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_COMMANDPOOL_H
#define SNUG_LIB_RUNTIME_COMMANDPOOL_H

#include "Context.h"
#include "snug/Support/Try.h"

namespace snug::runtime {

/// Owns command buffers, and a fence. Each run comes after all earlier work on
/// the queue and all host writes, and the host and later work see what it
/// wrote.
class CommandPool {
public:
  static Result<CommandPool> create(Context &context);

  Result<VkCommandBuffer> allocate();
  /// Discards what all the buffers have recorded.
  Status reset();

  Status begin(VkCommandBuffer commands) const;
  /// Orders all earlier dispatches before all later ones.
  void addDispatchBarrier(VkCommandBuffer commands) const;
  /// Orders all earlier commands before all later ones.
  void addFullBarrier(VkCommandBuffer commands) const;
  Status end(VkCommandBuffer commands) const;

  /// Returns when the device has finished. May be repeated.
  Status run(VkCommandBuffer commands) {
    return run(commands, [] {});
  }

  /// The same, and calls `meanwhile` as the device works.
  template <typename HostWork>
  Status run(VkCommandBuffer commands, HostWork meanwhile) {
    SNUG_TRY(context->submit(commands, fence.get()));
    try {
      meanwhile();
    } catch (...) {
      (void)context->wait(fence.get());
      throw;
    }
    return context->wait(fence.get());
  }

private:
  explicit CommandPool(Context &context) : context(&context) {}
  void addBarrier(VkCommandBuffer commands, VkPipelineStageFlags earlier,
                  VkAccessFlags writes, VkPipelineStageFlags later,
                  VkAccessFlags accesses) const;

  Context *context;
  Owned<VkCommandPool> pool;
  Owned<VkFence> fence;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_COMMANDPOOL_H
