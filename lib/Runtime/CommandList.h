//===- CommandList.h - Record commands, and run them ------------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_COMMANDLIST_H
#define SNUG_LIB_RUNTIME_COMMANDLIST_H

#include "Context.h"

namespace snug::runtime {

/// A command buffer with its own pool and fence. Each run comes after all
/// earlier runs and host writes, and the host sees what it wrote.
class CommandList {
public:
  static Result<CommandList> create(Context &context);

  /// Discards what was recorded before.
  Status begin();
  VkCommandBuffer get() const { return commands; }
  /// Orders all earlier dispatches before all later ones.
  void addDispatchBarrier() const;
  Status end();

  /// Returns when the device has finished. May be repeated.
  Status run();

private:
  explicit CommandList(Context &context) : context(&context) {}
  void addBarrier(VkPipelineStageFlags earlier, VkAccessFlags writes,
                  VkPipelineStageFlags later, VkAccessFlags accesses) const;

  Context *context;
  Owned<VkCommandPool> pool;
  Owned<VkFence> fence;
  VkCommandBuffer commands = VK_NULL_HANDLE;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_COMMANDLIST_H
