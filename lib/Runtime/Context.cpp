//===- Context.cpp - An open Vulkan device and its queue ------------------===//

#include "Context.h"

#include "ChooseDevice.h"
#include "Limits.h"
#include "snug/Format/Sizes.h"
#include "snug/Format/Try.h"

#include <algorithm>
#include <bit>

namespace snug::runtime {

Result<std::shared_ptr<Context>> Context::open(const DeviceOptions &options) {
  auto context = std::make_shared<Context>();
  SNUG_TRY(context->drivers.open(options.onValidationMessage));
  SNUG_TRY_LET(devices, context->drivers.listDevices());
  SNUG_TRY_LET(chosen, chooseDevice(devices, options.selector));
  SNUG_TRY_LET(limits, queryLimits(context->drivers.vk, devices[chosen]));
  context->target = limits;
  SNUG_TRY(context->createDevice(devices[chosen]));
  SNUG_TRY(context->measureMemory(devices[chosen], options.forceStaging));
  return context;
}

Context::~Context() {
  if (device && vk.vkDestroyDevice)
    vk.vkDestroyDevice(device, nullptr);
}

Status Context::createDevice(const PhysicalDevice &physical) {
  queueFamily = *physical.queueFamily;
  float priority = 1;
  VkDeviceQueueCreateInfo queueInfo{
      .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
      .queueFamilyIndex = queueFamily,
      .queueCount = 1,
      .pQueuePriorities = &priority};
  // Robust access confines a bad index to its binding. Every device has it.
  VkPhysicalDeviceFeatures features{.robustBufferAccess = VK_TRUE,
                                    .shaderFloat64 = target.hasFloat64,
                                    .shaderInt64 = target.hasInt64};
  VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                          .queueCreateInfoCount = 1,
                          .pQueueCreateInfos = &queueInfo,
                          .pEnabledFeatures = &features};
  VkDevice created = VK_NULL_HANDLE;
  SNUG_TRY(SNUG_VK_CALL(drivers.vk, vkCreateDevice, physical.handle, &info,
                        nullptr, &created));
  device = created;
  SNUG_TRY(vk.load(drivers.vk, device));
  vk.vkGetDeviceQueue(device, queueFamily, 0, &queue);
  return {};
}

// No query gives the granule, so ask about buffers one word longer than a round
// size. Some drivers round large buffers more coarsely than small ones.
Status Context::measureMemory(const PhysicalDevice &physical,
                              bool forceStaging) {
  constexpr uint64_t wordBytes = sizeof(uint32_t);
  uint64_t granuleBytes = wordBytes;
  uint32_t allowedTypes = 0;
  for (uint64_t roundBytes : {0, 1 << 16, 1 << 26}) {
    SNUG_TRY_LET(probe, createBuffer(roundBytes + wordBytes));
    VkMemoryRequirements needs = getRequirements(probe.get());
    granuleBytes =
        std::max(granuleBytes, std::bit_ceil(needs.size - roundBytes));
    allowedTypes = needs.memoryTypeBits;
  }

  VkPhysicalDeviceMemoryProperties memory{};
  drivers.vk.vkGetPhysicalDeviceMemoryProperties(physical.handle, &memory);
  // The host reads a discrete GPU's mappable memory across the bus, slowly.
  bool mayBeUnified = !forceStaging && physical.properties.deviceType !=
                                           VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  SNUG_TRY_LET(types, chooseMemoryTypes(memory, allowedTypes, mayBeUnified));
  memoryTypes = types;

  uint64_t heapBytes =
      memory.memoryHeaps[memory.memoryTypes[types.device].heapIndex].size;
  target.maxAllocationBytes = format::roundDown(
      std::min(target.maxAllocationBytes, heapBytes), granuleBytes);
  target.allocationGranuleBytes = granuleBytes;
  target.unifiedMemory = types.isUnified;
  return {};
}

Result<Owned<VkBuffer>> Context::createBuffer(uint64_t sizeBytes) const {
  VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                          .size = sizeBytes,
                          .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                   VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                   VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  return SNUG_VK_CREATE(*this, Buffer, info);
}

VkMemoryRequirements Context::getRequirements(VkBuffer buffer) const {
  VkMemoryRequirements needs{};
  vk.vkGetBufferMemoryRequirements(device, buffer, &needs);
  return needs;
}

Status Context::submit(VkCommandBuffer commands, VkFence fence) {
  VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                    .commandBufferCount = 1,
                    .pCommandBuffers = &commands};
  std::scoped_lock lock(queueMutex);
  return SNUG_VK_CALL(vk, vkQueueSubmit, queue, 1, &info, fence);
}

void Context::countAllocated(uint64_t sizeBytes) {
  std::scoped_lock lock(countMutex);
  allocatedBytes += sizeBytes;
  peakAllocatedBytes = std::max(peakAllocatedBytes, allocatedBytes);
}

void Context::countFreed(uint64_t sizeBytes) {
  std::scoped_lock lock(countMutex);
  allocatedBytes -= sizeBytes;
}

uint64_t Context::getAllocatedBytes() const {
  std::scoped_lock lock(countMutex);
  return allocatedBytes;
}

uint64_t Context::getPeakAllocatedBytes() const {
  std::scoped_lock lock(countMutex);
  return peakAllocatedBytes;
}

} // namespace snug::runtime
