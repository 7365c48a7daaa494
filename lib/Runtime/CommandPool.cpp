//===- CommandPool.cpp - Record commands, and run them --------------------===//
// A barrier's stages alone order a write after a read. Its access masks do the
// rest: later reads for read-after-write, later writes for write-after-write.
// Host writes need none, since a submission makes them visible. The other way
// round, a fence is not enough, so each buffer ends with a barrier to the host.
// The first and last barriers name all stages, because an application may reach
// inputs and results from any of them.
//===----------------------------------------------------------------------===//

#include "CommandPool.h"

namespace snug::runtime {
namespace {

constexpr VkPipelineStageFlags allStages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
constexpr VkAccessFlags allAccesses =
    VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT;

} // namespace

Result<CommandPool> CommandPool::create(Context &context) {
  CommandPool result(context);
  VkCommandPoolCreateInfo poolInfo{
      .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
      .queueFamilyIndex = context.getQueueFamily()};
  SNUG_TRY_LET(pool, SNUG_VK_CREATE(context, CommandPool, poolInfo));
  result.pool = std::move(pool);
  VkFenceCreateInfo fenceInfo{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  SNUG_TRY_LET(fence, SNUG_VK_CREATE(context, Fence, fenceInfo));
  result.fence = std::move(fence);
  return result;
}

Result<VkCommandBuffer> CommandPool::allocate() {
  VkCommandBufferAllocateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
      .commandPool = pool.get(),
      .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
      .commandBufferCount = 1};
  VkCommandBuffer commands = VK_NULL_HANDLE;
  SNUG_TRY(SNUG_VK_CALL(context->vk, vkAllocateCommandBuffers,
                        context->getDevice(), &info, &commands));
  return commands;
}

Status CommandPool::reset() {
  return SNUG_VK_CALL(context->vk, vkResetCommandPool, context->getDevice(),
                      pool.get(), 0);
}

void CommandPool::addBarrier(VkCommandBuffer commands,
                             VkPipelineStageFlags earlier, VkAccessFlags writes,
                             VkPipelineStageFlags later,
                             VkAccessFlags accesses) const {
  VkMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                          .srcAccessMask = writes,
                          .dstAccessMask = accesses};
  context->vk.vkCmdPipelineBarrier(commands, earlier, later, 0, 1, &barrier, 0,
                                   nullptr, 0, nullptr);
}

Status CommandPool::begin(VkCommandBuffer commands) const {
  VkCommandBufferBeginInfo info{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  SNUG_TRY(SNUG_VK_CALL(context->vk, vkBeginCommandBuffer, commands, &info));
  addFullBarrier(commands);
  return {};
}

void CommandPool::addDispatchBarrier(VkCommandBuffer commands) const {
  addBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
             VK_ACCESS_SHADER_WRITE_BIT, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
             VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
}

void CommandPool::addFullBarrier(VkCommandBuffer commands) const {
  addBarrier(commands, allStages, VK_ACCESS_MEMORY_WRITE_BIT, allStages,
             allAccesses);
}

Status CommandPool::end(VkCommandBuffer commands) const {
  addBarrier(commands, allStages, VK_ACCESS_MEMORY_WRITE_BIT,
             allStages | VK_PIPELINE_STAGE_HOST_BIT,
             allAccesses | VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
  return SNUG_VK_CALL(context->vk, vkEndCommandBuffer, commands);
}

} // namespace snug::runtime
