//===- FakeDriver.cpp - The real driver, watched and misbehaving ----------===//
// It hooks every function in the launcher's own tables, so one that is added
// there is counted and made to fail without a change here.
//===----------------------------------------------------------------------===//

#include "FakeDriver.h"

#include <array>
#include <cstdlib>
#include <tuple>

namespace snug::test {
namespace {

// Vulkan's functions take no pointer of ours.
FakeDriver *current = nullptr;
thread_local bool inside = false;

/// Of the fake discrete GPU's two; the other is host-visible.
constexpr uint32_t deviceLocalType = 0;

// NOLINTBEGIN(bugprone-macro-parentheses,readability-identifier-naming)
#define SNUG_ALL_FUNCTIONS(X)                                                  \
  SNUG_GLOBAL_FUNCTIONS(X) SNUG_INSTANCE_FUNCTIONS(X) SNUG_DEVICE_FUNCTIONS(X)
#define SNUG_DECLARE_NAME(name)                                                \
  struct name {                                                                \
    static constexpr std::string_view text = #name;                            \
  };
SNUG_ALL_FUNCTIONS(SNUG_DECLARE_NAME)
// NOLINTEND(bugprone-macro-parentheses,readability-identifier-naming)

PFN_vkVoidFunction wrap(std::string_view name, PFN_vkVoidFunction real);

/// The real type behind each fake one.
std::array<uint32_t, 2> realTypes = {};

void disguise(VkPhysicalDeviceMemoryProperties &memory) {
  if (current->heapBytes != 0)
    for (VkMemoryHeap &heap : memory.memoryHeaps)
      heap.size = current->heapBytes;
  if (!current->isDiscrete)
    return;
  constexpr std::array<VkMemoryPropertyFlags, 2> flags = {
      VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
          VK_MEMORY_PROPERTY_HOST_COHERENT_BIT};
  for (size_t fake = 0; fake < flags.size(); ++fake)
    for (realTypes[fake] = 0;
         (memory.memoryTypes[realTypes[fake]].propertyFlags & flags[fake]) !=
         flags[fake];)
      ++realTypes[fake];
  VkMemoryHeap heap = memory.memoryHeaps[0];
  memory = {2, {{flags[0], 0}, {flags[1], 1}}, 2, {heap, {heap.size, 0}}};
}

} // namespace

template <typename Name, typename Function>
struct Hook;

template <typename Name, typename Return, typename... Arguments>
struct Hook<Name, Return(VKAPI_PTR *)(Arguments...)> {
  static inline Return(VKAPI_PTR *real)(Arguments...) = nullptr;

  static VKAPI_ATTR Return VKAPI_CALL call(Arguments... arguments) {
    struct Scope {
      bool wasInside = std::exchange(inside, true);
      ~Scope() { inside = wasInside; }
    } scope;
    if constexpr (std::is_same_v<Return, VkResult>) {
      VkResult result =
          current->intercept ? current->intercept(Name::text) : VK_SUCCESS;
      if (result == VK_SUCCESS)
        result = forward(arguments...);
      if (result == VK_SUCCESS)
        count();
      return result;
    } else {
      count();
      return forward(arguments...);
    }
  }

private:
  static void count() {
    std::scoped_lock lock(current->mutex);
    ++current->counts[Name::text];
  }

  static Return forward(Arguments... arguments) {
    constexpr std::string_view name = Name::text;
    auto second = [&] {
      return std::get<1 % sizeof...(Arguments)>(std::tuple(arguments...));
    };
    if constexpr (name == "vkGetDeviceProcAddr") {
      return wrap(second(), real(arguments...));
    } else if constexpr (name == "vkAllocateMemory") {
      return allocate(real, arguments...);
    } else if constexpr (name == "vkGetPhysicalDeviceMemoryProperties") {
      real(arguments...);
      disguise(*second());
    } else if constexpr (name == "vkGetPhysicalDeviceProperties") {
      real(arguments...);
      if (current->editProperties)
        current->editProperties(*second());
    } else if constexpr (name == "vkGetBufferMemoryRequirements") {
      real(arguments...);
      if (current->isDiscrete)
        std::get<2>(std::tuple(arguments...))->memoryTypeBits = 0b11;
    } else {
      {
        std::scoped_lock lock(current->mutex);
        if constexpr (name == "vkFreeMemory")
          current->allocations.erase(second());
        if constexpr (name == "vkCreatePipelineCache")
          current->initialCacheBytes = second()->initialDataSize;
        if constexpr (name == "vkMapMemory")
          if (current->isDiscrete &&
              current->allocations[second()].memoryTypeIndex == deviceLocalType)
            return VK_ERROR_MEMORY_MAP_FAILED;
      }
      return real(arguments...);
    }
  }

  static VkResult allocate(PFN_vkAllocateMemory next, VkDevice device,
                           const VkMemoryAllocateInfo *info,
                           const VkAllocationCallbacks *callbacks,
                           VkDeviceMemory *memory) {
    std::scoped_lock lock(current->mutex);
    uint64_t totalBytes = info->allocationSize;
    for (const auto &[handle, held] : current->allocations)
      totalBytes += held.allocationSize;
    if (current->heapBytes != 0 && totalBytes > current->heapBytes)
      return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    VkMemoryAllocateInfo realInfo = *info;
    if (current->isDiscrete)
      realInfo.memoryTypeIndex = realTypes.at(info->memoryTypeIndex);
    VkResult result = next(device, &realInfo, callbacks, memory);
    if (result == VK_SUCCESS)
      current->allocations[*memory] = *info;
    return result;
  }
};

namespace {

PFN_vkVoidFunction wrap(std::string_view name, PFN_vkVoidFunction real) {
#define SNUG_WRAP(function)                                                    \
  if (real && name == #function) {                                             \
    using Wrapper = Hook<function, PFN_##function>;                            \
    Wrapper::real = reinterpret_cast<PFN_##function>(real);                    \
    return reinterpret_cast<PFN_vkVoidFunction>(Wrapper::call);                \
  }
  SNUG_ALL_FUNCTIONS(SNUG_WRAP)
  return real;
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL findFunction(VkInstance instance,
                                                      const char *name) {
  runtime::GlobalFunctions loader;
  if (!loader.load(nullptr).ok())
    std::abort();
  return wrap(name, loader.vkGetInstanceProcAddr(instance, name));
}

} // namespace

FakeDriver::FakeDriver() { current = this; }
FakeDriver::~FakeDriver() { current = nullptr; }

PFN_vkVoidFunction FakeDriver::getEntryPoint() {
  return reinterpret_cast<PFN_vkVoidFunction>(findFunction);
}

bool FakeDriver::isInside() { return inside; }

int FakeDriver::count(std::string_view function) const {
  std::scoped_lock lock(mutex);
  auto found = counts.find(function);
  return found == counts.end() ? 0 : found->second;
}

int FakeDriver::countCreations() const {
  std::scoped_lock lock(mutex);
  int total = 0;
  for (auto [name, calls] : counts)
    if (name.starts_with("vkCreate") || name.starts_with("vkAllocate"))
      total += calls;
  return total;
}

int FakeDriver::countLiveObjects() const {
  // These two go with their pools.
  int total = countCreations() - count("vkAllocateCommandBuffers") -
              count("vkAllocateDescriptorSets");
  std::scoped_lock lock(mutex);
  for (auto [name, calls] : counts)
    if (name.starts_with("vkDestroy") || name.starts_with("vkFree"))
      total -= calls;
  return total;
}

} // namespace snug::test
