//===- Context.h - An open Vulkan device and its queue ----------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_CONTEXT_H
#define SNUG_LIB_RUNTIME_CONTEXT_H

#include "Drivers.h"
#include "FloatControls.h"
#include "MemoryTypes.h"
#include "snug/Format/Target.h"

#include <atomic>
#include <memory>
#include <mutex>

namespace snug::runtime {

class Queries;

/// Outlives every object made from it. Thread-safe.
class Context {
public:
  Context() = default;
  Context(const Context &) = delete;
  ~Context();

  Status open(const DeviceOptions &options);

  VkDevice getDevice() const { return device; }
  VkPhysicalDevice getPhysicalDevice() const { return physical.handle; }
  bool isBorrowed() const { return !ownsDevice; }
  uint32_t getQueueFamily() const { return *physical.queueFamily; }
  const VkPhysicalDeviceProperties &getProperties() const {
    return physical.properties;
  }
  const Target &getTarget() const { return target; }
  FloatControls getFloatControls() const { return floatControls; }
  const MemoryTypes &getMemoryTypes() const { return memoryTypes; }
  /// Of the heap that blocks come from.
  uint64_t getHeapBytes() const { return heapBytes; }
  /// Of that heap, as the driver reports it now. If it reports nothing, half of
  /// the heap counts as free.
  uint64_t findFreeBytes() const;
  uint64_t getMaxSubmissionWork() const { return maxSubmissionWork; }
  /// 0 if the queue writes no timestamps.
  uint32_t getTimestampBits() const;

  /// One that `vk` does not have; null if the device lacks it.
  PFN_vkVoidFunction findFunction(const char *name) const {
    return drivers.vk.vkGetDeviceProcAddr(device, name);
  }

  /// Use it through `SNUG_VK_CREATE`.
  template <typename Info, typename Handle>
  Result<Owned<Handle>>
  create(std::string_view call,
         VkResult(VKAPI_PTR *createObject)(VkDevice, const Info *,
                                           const VkAllocationCallbacks *,
                                           Handle *),
         typename Owned<Handle>::Destroy destroyObject,
         const Info &info) const {
    Handle handle = VK_NULL_HANDLE;
    if (Status status =
            check(createObject(device, &info, nullptr, &handle), call);
        !status.ok())
      return status.error();
    return Owned<Handle>(device, handle, destroyObject);
  }

  /// A buffer without memory. All buffers have the same usage, for which Vulkan
  /// promises the same memory types and alignment.
  Result<Owned<VkBuffer>> createBuffer(uint64_t sizeBytes) const;
  VkMemoryRequirements getMemoryRequirements(VkBuffer buffer) const;

  /// If it succeeds, `wait` must follow.
  Status submit(VkCommandBuffer commands, VkFence fence);
  /// Returns, even with a failure, only when the device is done with what was
  /// submitted.
  Status wait(VkFence fence);
  Status checkNotLost() const;

  void countAllocated(uint64_t sizeBytes);
  void countFreed(uint64_t sizeBytes);
  uint64_t getAllocatedBytes() const;
  uint64_t getPeakAllocatedBytes() const;

  DeviceFunctions vk;

private:
  Status createDevice(const DeviceOptions &options, const Queries &queries);
  Status borrowDevice(const BorrowedDevice &borrowed, const Queries &queries);
  Status measureMemory();
  Status noteLoss(Status status);

  Drivers drivers;
  VkDevice device = VK_NULL_HANDLE;
  bool ownsDevice = false;
  PhysicalDevice physical;
  Target target;
  FloatControls floatControls;
  MemoryTypes memoryTypes;
  uint64_t heapBytes = 0;
  bool reportsFreeBytes = false;
  uint64_t maxSubmissionWork = 0;
  std::atomic<bool> isLost = false;

  std::mutex queueMutex;
  VkQueue queue = VK_NULL_HANDLE;

  mutable std::mutex countMutex;
  uint64_t allocatedBytes = 0;
  uint64_t peakAllocatedBytes = 0;
};

/// `SNUG_VK_CREATE(context, Fence, info)` gives a `Result<Owned<VkFence>>`.
#define SNUG_VK_CREATE(context, Object, info)                                  \
  (context).create("vkCreate" #Object, (context).vk.vkCreate##Object,          \
                   (context).vk.vkDestroy##Object, info)

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_CONTEXT_H
