//===- FakeDriver.cpp - The real driver, watched and misbehaving ----------===//
// It hooks every function in the launcher's own tables, so one that is added
// there is counted and made to fail without a change here.
//===----------------------------------------------------------------------===//

#include "FakeDriver.h"

#include <algorithm>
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
  if (current->isPhone) {
    memory.memoryTypes[0].propertyFlags |= flags[1];
    memory.memoryTypes[1].propertyFlags = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                          VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
    realTypes[0] = realTypes[1];
  }
}

constexpr std::string_view enumerationExtension =
    VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
constexpr std::string_view subsetExtension = "VK_KHR_portability_subset";

/// Answers a query for extensions as `query` does, with `added` among them.
VkResult offerExtension(std::string_view added, uint32_t *count,
                        VkExtensionProperties *items, auto query) {
  auto all = *runtime::enumerate<VkExtensionProperties>("query", query);
  if (!runtime::hasExtension(all, added))
    added.copy(all.emplace_back().extensionName, added.size());
  if (items)
    std::copy_n(all.begin(), std::min<size_t>(*count, all.size()), items);
  *count = all.size();
  return VK_SUCCESS;
}

/// Hides `hidden` from the real driver, and says if it was enabled. `kept`
/// holds the rest.
bool takeExtension(std::string_view hidden, auto &info,
                   std::vector<const char *> &kept) {
  kept.assign(info.ppEnabledExtensionNames,
              info.ppEnabledExtensionNames + info.enabledExtensionCount);
  bool wasEnabled = std::erase(kept, hidden) != 0;
  info.ppEnabledExtensionNames = kept.data();
  info.enabledExtensionCount = kept.size();
  return wasEnabled;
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
        result = current->isPortable ? forwardAsPortable(arguments...)
                                     : forward(arguments...);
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

  static Return forwardAsPortable(Arguments... arguments) {
    constexpr std::string_view name = Name::text;
    std::tuple all(arguments...);
    std::vector<const char *> kept;
    if constexpr (name == "vkEnumerateInstanceExtensionProperties") {
      if (!std::get<0>(all))
        return offerExtension(enumerationExtension, std::get<1>(all),
                              std::get<2>(all), std::bind_front(real, nullptr));
    } else if constexpr (name == "vkEnumerateDeviceExtensionProperties") {
      return offerExtension(subsetExtension, std::get<2>(all), std::get<3>(all),
                            std::bind_front(real, std::get<0>(all), nullptr));
    } else if constexpr (name == "vkCreateInstance") {
      VkInstanceCreateInfo info = *std::get<0>(all);
      if (!takeExtension(enumerationExtension, info, kept) ||
          std::exchange(info.flags, 0) !=
              VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR)
        return VK_ERROR_INCOMPATIBLE_DRIVER;
      return real(&info, std::get<1>(all), std::get<2>(all));
    } else if constexpr (name == "vkCreateDevice") {
      VkDeviceCreateInfo info = *std::get<1>(all);
      if (info.pEnabledFeatures->robustBufferAccess)
        return VK_ERROR_FEATURE_NOT_PRESENT;
      if (!takeExtension(subsetExtension, info, kept))
        return VK_ERROR_VALIDATION_FAILED_EXT;
      return real(std::get<0>(all), &info, std::get<2>(all), std::get<3>(all));
    }
    return forward(arguments...);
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
    } else if constexpr (name == "vkGetPhysicalDeviceProperties2") {
      real(arguments...);
      auto *limits = static_cast<VkPhysicalDeviceMaintenance4Properties *>(
          second()->pNext);
      if (current->maxBufferBytes != 0 && limits &&
          limits->sType ==
              VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES)
        limits->maxBufferSize = current->maxBufferBytes;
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
        if constexpr (name == "vkCreateShaderModule")
          current->lastKernel.assign(second()->pCode,
                                     second()->pCode + second()->codeSize / 4);
        if constexpr (name == "vkMapMemory")
          if (current->isDiscrete && !current->isPhone &&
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
