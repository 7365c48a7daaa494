//===- Context.h - An open Vulkan device and its queue ----------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_CONTEXT_H
#define SNUG_LIB_RUNTIME_CONTEXT_H

#include "Drivers.h"
#include "MemoryTypes.h"
#include "snug/Runtime/Device.h"

#include <memory>
#include <mutex>

namespace snug::runtime {

/// Outlives every object made from it. Thread-safe.
class Context {
public:
  static Result<std::shared_ptr<Context>> open(const DeviceOptions &options);
  Context() = default;
  Context(const Context &) = delete;
  ~Context();

  VkDevice getDevice() const { return device; }
  uint32_t getQueueFamily() const { return queueFamily; }
  const Target &getTarget() const { return target; }
  const MemoryTypes &getMemoryTypes() const { return memoryTypes; }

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
  VkMemoryRequirements getRequirements(VkBuffer buffer) const;

  Status submit(VkCommandBuffer commands, VkFence fence);

  void countAllocated(uint64_t sizeBytes);
  void countFreed(uint64_t sizeBytes);
  uint64_t getAllocatedBytes() const;
  uint64_t getPeakAllocatedBytes() const;

  DeviceFunctions vk;

private:
  Status createDevice(const PhysicalDevice &physical);
  Status measureMemory(const PhysicalDevice &physical, bool forceStaging);

  Drivers drivers;
  VkDevice device = VK_NULL_HANDLE;
  uint32_t queueFamily = 0;
  Target target;
  MemoryTypes memoryTypes;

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
