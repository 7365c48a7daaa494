//===- Vulkan.h - Function tables, errors and ownership ---------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_VULKAN_H
#define SNUG_LIB_RUNTIME_VULKAN_H

#include "snug/Support/Result.h"

#include <string_view>
#include <vector>

// Nothing links to Vulkan: every call goes through a table.
#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

// clang-format off
#define SNUG_GLOBAL_FUNCTIONS(X) \
  X(vkCreateInstance) \
  X(vkEnumerateInstanceExtensionProperties) \
  X(vkEnumerateInstanceVersion)

#define SNUG_INSTANCE_FUNCTIONS(X) \
  X(vkDestroyInstance) \
  X(vkCreateDevice) \
  X(vkEnumerateDeviceExtensionProperties) \
  X(vkEnumeratePhysicalDevices) \
  X(vkGetDeviceProcAddr) \
  X(vkGetPhysicalDeviceFeatures) \
  X(vkGetPhysicalDeviceFeatures2) \
  X(vkGetPhysicalDeviceMemoryProperties) \
  X(vkGetPhysicalDeviceMemoryProperties2) \
  X(vkGetPhysicalDeviceProperties) \
  X(vkGetPhysicalDeviceProperties2) \
  X(vkGetPhysicalDeviceQueueFamilyProperties)

#define SNUG_DEVICE_FUNCTIONS(X) \
  X(vkDestroyDevice) \
  X(vkAllocateCommandBuffers) \
  X(vkAllocateDescriptorSets) \
  X(vkAllocateMemory) \
  X(vkBeginCommandBuffer) \
  X(vkBindBufferMemory) \
  X(vkCmdBindDescriptorSets) \
  X(vkCmdBindPipeline) \
  X(vkCmdCopyBuffer) \
  X(vkCmdDispatch) \
  X(vkCmdDispatchBase) \
  X(vkCmdFillBuffer) \
  X(vkCmdPipelineBarrier) \
  X(vkCmdPushConstants) \
  X(vkCmdResetQueryPool) \
  X(vkCmdWriteTimestamp) \
  X(vkCreateBuffer) \
  X(vkCreateCommandPool) \
  X(vkCreateComputePipelines) \
  X(vkCreateDescriptorPool) \
  X(vkCreateDescriptorSetLayout) \
  X(vkCreateFence) \
  X(vkCreatePipelineCache) \
  X(vkCreatePipelineLayout) \
  X(vkCreateQueryPool) \
  X(vkCreateShaderModule) \
  X(vkDestroyBuffer) \
  X(vkDestroyCommandPool) \
  X(vkDestroyDescriptorPool) \
  X(vkDestroyDescriptorSetLayout) \
  X(vkDestroyFence) \
  X(vkDestroyPipeline) \
  X(vkDestroyPipelineCache) \
  X(vkDestroyPipelineLayout) \
  X(vkDestroyQueryPool) \
  X(vkDestroyShaderModule) \
  X(vkEndCommandBuffer) \
  X(vkFreeMemory) \
  X(vkGetBufferMemoryRequirements) \
  X(vkGetDeviceQueue) \
  X(vkGetPipelineCacheData) \
  X(vkGetQueryPoolResults) \
  X(vkInvalidateMappedMemoryRanges) \
  X(vkMapMemory) \
  X(vkQueueSubmit) \
  X(vkQueueWaitIdle) \
  X(vkResetCommandPool) \
  X(vkResetFences) \
  X(vkUpdateDescriptorSets) \
  X(vkWaitForFences)
// clang-format on

namespace snug::runtime {

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define SNUG_DECLARE_FUNCTION(name) PFN_##name name = nullptr;

struct GlobalFunctions {
  PFN_vkGetInstanceProcAddr vkGetInstanceProcAddr = nullptr;
  SNUG_GLOBAL_FUNCTIONS(SNUG_DECLARE_FUNCTION)

  /// Without `entryPoint`, opens the system's Vulkan loader, which then stays
  /// in the process.
  Status load(PFN_vkGetInstanceProcAddr entryPoint);
};

struct InstanceFunctions {
  SNUG_INSTANCE_FUNCTIONS(SNUG_DECLARE_FUNCTION)

  Status load(const GlobalFunctions &global, VkInstance instance);
};

struct DeviceFunctions {
  SNUG_DEVICE_FUNCTIONS(SNUG_DECLARE_FUNCTION)
  /// Null unless its extension is enabled.
  SNUG_DECLARE_FUNCTION(vkGetBufferDeviceAddressKHR)

  Status load(const InstanceFunctions &instance, VkDevice device);
};

#undef SNUG_DECLARE_FUNCTION

/// Turns anything but VK_SUCCESS into an error that names the call.
Status check(VkResult result, std::string_view call);

/// Calls `function` of `table`, and gives a `Status`.
#define SNUG_VK_CALL(table, function, ...)                                     \
  ::snug::runtime::check((table).function(__VA_ARGS__), #function)

/// Runs one of Vulkan's count-then-fill queries.
template <typename Item, typename Query>
Result<std::vector<Item>> enumerate(std::string_view call, Query query) {
  std::vector<Item> items;
  VkResult result = VK_INCOMPLETE;
  while (result == VK_INCOMPLETE) { // The list grew between the two queries.
    uint32_t count = 0;
    result = query(&count, nullptr);
    if (result != VK_SUCCESS || count == 0)
      break;
    items.resize(count);
    result = query(&count, items.data());
    items.resize(count);
  }
  if (Status status = check(result, call); !status.ok())
    return status.error();
  return items;
}

bool hasExtension(const std::vector<VkExtensionProperties> &extensions,
                  std::string_view name);

/// The one owner of an object of a device, which must outlive it.
template <typename Handle>
class Owned {
public:
  using Destroy = void(VKAPI_PTR *)(VkDevice, Handle,
                                    const VkAllocationCallbacks *);

  Owned() = default;
  Owned(VkDevice device, Handle handle, Destroy destroy)
      : device(device), handle(handle), destroy(destroy) {}
  Owned(Owned &&other) noexcept { *this = std::move(other); }
  Owned &operator=(Owned &&other) noexcept {
    std::swap(device, other.device);
    std::swap(handle, other.handle);
    std::swap(destroy, other.destroy);
    return *this;
  }
  ~Owned() {
    if (handle)
      destroy(device, handle, nullptr);
  }

  Handle get() const { return handle; }

private:
  VkDevice device = VK_NULL_HANDLE;
  Handle handle = VK_NULL_HANDLE;
  Destroy destroy = nullptr;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_VULKAN_H
