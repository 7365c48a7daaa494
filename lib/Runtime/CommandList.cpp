//===- CommandList.cpp - Record commands, and run them --------------------===//
// A barrier's stages alone order a write after a read. Its access masks do the
// rest: later reads for read-after-write, later writes for write-after-write.
// Host writes need none, since a submission makes them visible. The other way
// round, a fence is not enough, so each list ends with a barrier to the host.
//===----------------------------------------------------------------------===//

#include "CommandList.h"

#include "snug/Format/Try.h"

#include <limits>

namespace snug::runtime {
namespace {

constexpr VkPipelineStageFlags deviceStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags deviceWrites =
    VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags deviceReads =
    VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

} // namespace

Result<CommandList> CommandList::create(Context &context) {
  CommandList list(context);
  VkCommandPoolCreateInfo poolInfo{
      .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
      .queueFamilyIndex = context.getQueueFamily()};
  SNUG_TRY_LET(pool, SNUG_VK_CREATE(context, CommandPool, poolInfo));
  list.pool = std::move(pool);
  VkFenceCreateInfo fenceInfo{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  SNUG_TRY_LET(fence, SNUG_VK_CREATE(context, Fence, fenceInfo));
  list.fence = std::move(fence);
  VkCommandBufferAllocateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
      .commandPool = list.pool.get(),
      .level = VK_COMMAND_BUFFER_LEVEL_PRIMARY,
      .commandBufferCount = 1};
  SNUG_TRY(SNUG_VK_CALL(context.vk, vkAllocateCommandBuffers,
                        context.getDevice(), &info, &list.commands));
  return list;
}

void CommandList::addBarrier(VkPipelineStageFlags earlier, VkAccessFlags writes,
                             VkPipelineStageFlags later,
                             VkAccessFlags accesses) const {
  VkMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                          .srcAccessMask = writes,
                          .dstAccessMask = accesses};
  context->vk.vkCmdPipelineBarrier(commands, earlier, later, 0, 1, &barrier, 0,
                                   nullptr, 0, nullptr);
}

Status CommandList::begin() {
  SNUG_TRY(SNUG_VK_CALL(context->vk, vkResetCommandPool, context->getDevice(),
                        pool.get(), 0));
  VkCommandBufferBeginInfo info{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  SNUG_TRY(SNUG_VK_CALL(context->vk, vkBeginCommandBuffer, commands, &info));
  addBarrier(deviceStages, deviceWrites, deviceStages,
             deviceReads | deviceWrites);
  return {};
}

void CommandList::addDispatchBarrier() const {
  addBarrier(VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT,
             VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
             VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
}

Status CommandList::end() {
  addBarrier(deviceStages, deviceWrites, VK_PIPELINE_STAGE_HOST_BIT,
             VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT);
  return SNUG_VK_CALL(context->vk, vkEndCommandBuffer, commands);
}

Status CommandList::run() {
  VkDevice device = context->getDevice();
  VkFence done = fence.get();
  SNUG_TRY(SNUG_VK_CALL(context->vk, vkResetFences, device, 1, &done));
  SNUG_TRY(context->submit(commands, done));
  return SNUG_VK_CALL(context->vk, vkWaitForFences, device, 1, &done, VK_TRUE,
                      std::numeric_limits<uint64_t>::max());
}

} // namespace snug::runtime
