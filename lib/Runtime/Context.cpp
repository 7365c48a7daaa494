//===- Context.cpp - An open Vulkan device and its queue ------------------===//

#include "Context.h"

#include "ChooseDevice.h"
#include "Limits.h"
#include "Queries.h"
#include "snug/Support/Sizes.h"
#include "snug/Support/Try.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

namespace snug::runtime {

static Result<PhysicalDevice> findPhysicalDevice(const Drivers &drivers,
                                                 const DeviceOptions &options) {
  if (options.borrowed)
    return drivers.examine(*options.borrowed);
  SNUG_TRY_LET(devices, drivers.listDevices());
  SNUG_TRY_LET(chosen, chooseDevice(devices, options.selector));
  return devices[chosen];
}

static FloatControls queryFloatControls(const Queries &queries) {
  auto offered =
      queries.getProperties<VkPhysicalDeviceFloatControlsPropertiesKHR>(
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES_KHR,
          VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME);
  return {offered.shaderSignedZeroInfNanPreserveFloat16 == VK_TRUE,
          offered.shaderSignedZeroInfNanPreserveFloat32 == VK_TRUE,
          offered.shaderSignedZeroInfNanPreserveFloat64 == VK_TRUE};
}

/// The watchdogs of phones allow 500 ms. These take a quarter of that on the
/// slowest GPUs of each kind. Vulkan tells nothing of speed, but a card with
/// more memory is faster, and pieces that are too small would leave it half
/// idle.
static uint64_t chooseSubmissionWork(VkPhysicalDeviceType type,
                                     uint64_t heapBytes) {
  constexpr uint64_t workPerHeapByte = 8;
  if (type != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU)
    return uint64_t{1} << 29;
  return workPerHeapByte *
         std::clamp(heapBytes, uint64_t{2} << 30, uint64_t{32} << 30);
}

Status Context::open(const DeviceOptions &options) {
  SNUG_TRY(drivers.open(options));
  SNUG_TRY_LET(found, findPhysicalDevice(drivers, options));
  physical = found;
  SNUG_TRY_LET(queries, Queries::create(drivers.vk, physical.handle));
  target = queryLimits(queries, physical);
  reportsFreeBytes = queries.offers(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
  SNUG_TRY(options.borrowed ? borrowDevice(*options.borrowed, queries)
                            : createDevice(options, queries));
  SNUG_TRY(measureMemory());
  maxSubmissionWork =
      options.maxSubmissionWork != 0
          ? options.maxSubmissionWork
          : chooseSubmissionWork(physical.properties.deviceType, heapBytes);
  return {};
}

Context::~Context() {
  if (ownsDevice && vk.vkDestroyDevice)
    vk.vkDestroyDevice(device, nullptr);
}

Status Context::borrowDevice(const BorrowedDevice &borrowed,
                             const Queries &queries) {
  target.hasInt64 = borrowed.features.shaderInt64 != VK_FALSE;
  target.hasFloat64 = borrowed.features.shaderFloat64 != VK_FALSE;
  target.hasFloat16 = borrowed.hasFloat16;
  target.hasIntegerDot = borrowed.hasIntegerDot;
  target.hasStorage16 = borrowed.hasStorage16;
  target.hasStorage8 = borrowed.hasStorage8;
  target.hasAddresses = target.joinsLoads = false;
  if (borrowed.hasFloatControls)
    floatControls = queryFloatControls(queries);
  device = borrowed.device;
  queue = borrowed.queue;
  return vk.load(drivers.vk, device);
}

Status Context::createDevice(const DeviceOptions &options,
                             const Queries &queries) {
  float priority = 1;
  VkDeviceQueueCreateInfo queueInfo{
      .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
      .queueFamilyIndex = getQueueFamily(),
      .queueCount = 1,
      .pQueuePriorities = &priority};
  // Robust access stays off: it slows kernels, which keep within their
  // bindings.
  VkPhysicalDeviceFeatures features{.shaderFloat64 = target.hasFloat64,
                                    .shaderInt64 = target.hasInt64};
  VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                          .queueCreateInfoCount = 1,
                          .pQueueCreateInfos = &queueInfo,
                          .pEnabledFeatures = &features};
  std::vector<const char *> extensions;
  // Vulkan requires this one wherever it is offered. snug uses nothing that it
  // lets a device leave out. Its macro is in the provisional header.
  if (const char *subset = "VK_KHR_portability_subset"; queries.offers(subset))
    extensions.push_back(subset);
  if (queries.offers(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME))
    extensions.push_back(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME);
  floatControls = queryFloatControls(queries);
  VkPhysicalDevice16BitStorageFeatures storage16{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES,
      .storageBuffer16BitAccess = target.hasStorage16};
  void *chain = &storage16;
  auto enable = [&](const char *extension, auto &wanted) {
    extensions.push_back(extension);
    wanted.pNext = std::exchange(chain, &wanted);
  };
  VkPhysicalDeviceShaderFloat16Int8FeaturesKHR float16{
      .sType =
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES_KHR,
      .shaderFloat16 = VK_TRUE};
  if (target.hasFloat16)
    enable(VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME, float16);
  VkPhysicalDeviceShaderIntegerDotProductFeaturesKHR dot{
      .sType =
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES_KHR,
      .shaderIntegerDotProduct = VK_TRUE};
  if (target.hasIntegerDot)
    enable(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, dot);
  VkPhysicalDevice8BitStorageFeaturesKHR storage8{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_8BIT_STORAGE_FEATURES_KHR,
      .storageBuffer8BitAccess = VK_TRUE};
  if (target.hasStorage8)
    enable(VK_KHR_8BIT_STORAGE_EXTENSION_NAME, storage8);
  VkPhysicalDeviceBufferDeviceAddressFeaturesKHR addresses{
      .sType =
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES_KHR,
      .bufferDeviceAddress = VK_TRUE};
  if (target.hasAddresses)
    enable(VK_KHR_BUFFER_DEVICE_ADDRESS_EXTENSION_NAME, addresses);
  VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR statistics{
      .sType =
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR,
      .pipelineExecutableInfo = VK_TRUE};
  if (options.capturesStatistics) {
    const char *name = VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME;
    if (!queries.offers(name))
      return Error{target.name +
                       " gives no statistics of its kernels: it lacks " + name,
                   ErrorKind::Unsupported};
    enable(name, statistics);
  }
  info.pNext = chain;
  info.enabledExtensionCount = static_cast<uint32_t>(extensions.size());
  info.ppEnabledExtensionNames = extensions.data();
  VkDevice created = VK_NULL_HANDLE;
  SNUG_TRY(SNUG_VK_CALL(drivers.vk, vkCreateDevice, physical.handle, &info,
                        nullptr, &created));
  device = created;
  ownsDevice = true;
  SNUG_TRY(vk.load(drivers.vk, device));
  vk.vkGetDeviceQueue(device, getQueueFamily(), 0, &queue);
  return {};
}

// No query gives the granule, so ask about buffers one word longer than a round
// size. Some drivers round large buffers more coarsely than small ones.
Status Context::measureMemory() {
  constexpr uint64_t wordBytes = sizeof(uint32_t);
  uint64_t granuleBytes = wordBytes;
  uint32_t allowedTypes = 0;
  for (uint64_t roundBytes : {0, 1 << 16, 1 << 26}) {
    SNUG_TRY_LET(probe, createBuffer(roundBytes + wordBytes));
    VkMemoryRequirements needs = getMemoryRequirements(probe.get());
    granuleBytes =
        std::max(granuleBytes, std::bit_ceil(needs.size - roundBytes));
    allowedTypes = needs.memoryTypeBits;
  }

  VkPhysicalDeviceMemoryProperties memory{};
  drivers.vk.vkGetPhysicalDeviceMemoryProperties(physical.handle, &memory);
  // The host reads a discrete GPU's mappable memory across the bus, slowly.
  bool mayBeUnified =
      physical.properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  SNUG_TRY_LET(types, chooseMemoryTypes(memory, allowedTypes, mayBeUnified));
  memoryTypes = types;

  heapBytes =
      memory.memoryHeaps[memory.memoryTypes[types.device].heapIndex].size;
  target.maxAllocationBytes =
      roundDown(std::min(target.maxAllocationBytes, heapBytes), granuleBytes);
  target.allocationGranuleBytes = granuleBytes;
  target.unifiedMemory = !types.needsStaging();
  return {};
}

uint64_t Context::findFreeBytes() const {
  if (!reportsFreeBytes)
    return heapBytes / 2 - std::min(heapBytes / 2, getAllocatedBytes());
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  VkPhysicalDeviceMemoryProperties2 memory{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2,
      .pNext = &budget};
  drivers.vk.vkGetPhysicalDeviceMemoryProperties2(physical.handle, &memory);
  uint32_t heap =
      memory.memoryProperties.memoryTypes[memoryTypes.device].heapIndex;
  return budget.heapBudget[heap] -
         std::min(budget.heapBudget[heap], budget.heapUsage[heap]);
}

Result<Owned<VkBuffer>> Context::createBuffer(uint64_t sizeBytes) const {
  VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                          .size = sizeBytes,
                          .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                   VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                   VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  if (target.hasAddresses)
    info.usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT_KHR;
  return SNUG_VK_CREATE(*this, Buffer, info);
}

VkMemoryRequirements Context::getMemoryRequirements(VkBuffer buffer) const {
  VkMemoryRequirements needs{};
  vk.vkGetBufferMemoryRequirements(device, buffer, &needs);
  return needs;
}

uint32_t Context::getTimestampBits() const {
  uint32_t count = getQueueFamily() + 1;
  std::vector<VkQueueFamilyProperties> families(count);
  drivers.vk.vkGetPhysicalDeviceQueueFamilyProperties(physical.handle, &count,
                                                      families.data());
  return families.back().timestampValidBits;
}

Status Context::noteLoss(Status status) {
  if (!status.ok() && status.error().kind == ErrorKind::DeviceLost)
    isLost = true;
  return status;
}

Status Context::submit(VkCommandBuffer commands, VkFence fence) {
  SNUG_TRY(checkNotLost());
  SNUG_TRY(noteLoss(SNUG_VK_CALL(vk, vkResetFences, device, 1, &fence)));
  VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                    .commandBufferCount = 1,
                    .pCommandBuffers = &commands};
  std::scoped_lock lock(queueMutex);
  return noteLoss(SNUG_VK_CALL(vk, vkQueueSubmit, queue, 1, &info, fence));
}

Status Context::wait(VkFence fence) {
  VkResult result = vk.vkWaitForFences(device, 1, &fence, VK_TRUE,
                                       std::numeric_limits<uint64_t>::max());
  if (result != VK_SUCCESS) {
    // The work may still be running, and the caller is about to free its
    // memory.
    std::scoped_lock lock(queueMutex);
    if (vk.vkQueueWaitIdle(queue) != VK_SUCCESS)
      isLost = true;
  }
  return noteLoss(check(result, "vkWaitForFences"));
}

Status Context::checkNotLost() const {
  if (!isLost)
    return {};
  return Error{target.name + " was lost earlier; create a new device",
               ErrorKind::DeviceLost};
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
