//===- CountMemory.cpp - A Vulkan layer that counts device memory ---------===//
// Measures any process from outside, and shares no code with the launcher.
//
// SNUG_COUNT_MEMORY_FILE names a file that always holds the most bytes that
// were live at once through vkAllocateMemory.
//
// SNUG_SUBMISSIONS_FILE names a file that gets a line for each submission.
//
// SNUG_FAKE_DISCRETE=1 presents two memory types, as a discrete GPU would: a
// device-local one that cannot be mapped, and a host-visible one. Only the
// requirements of buffers are translated, not those of images.
//
// SNUG_PLANT_FAULT makes shaders wrong; PlantFault.h says how.
//
// SNUG_FAKE_SPILLS=N offers statistics of pipelines, each with N spills.
//===----------------------------------------------------------------------===//

#include "FakeStatistics.h"
#include "PlantFault.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <map>
#include <mutex>
#include <string_view>
#include <vector>

#define VK_NO_PROTOTYPES
#include <vulkan/vk_layer.h>

namespace {

constexpr uint32_t deviceLocalType = 0;
constexpr uint32_t hostVisibleType = 1;
/// By fake type, each of which has a heap of its own.
constexpr std::array<VkMemoryPropertyFlags, 2> fakeFlags = {
    VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT};

/// By fake type, the real one behind it.
using RealTypes = std::array<uint32_t, fakeFlags.size()>;

struct InstanceState {
  VkInstance instance = VK_NULL_HANDLE;
  PFN_vkGetInstanceProcAddr findNext = nullptr;
  /// Asked for later, the loader's own would come back into this layer.
  std::map<std::string_view, PFN_vkVoidFunction> next;
};

struct Allocation {
  VkDeviceSize sizeBytes = 0;
  bool refusesMapping = false;
};

struct DeviceState {
  PFN_vkGetDeviceProcAddr findNext = nullptr;
  RealTypes realTypes = {};
  bool isFake = false;
  std::map<VkDeviceMemory, Allocation> allocations;
  PFN_vkQueueSubmit submit = nullptr;
};

/// Vulkan gives a layer no place for state but a global.
struct Layer {
  std::mutex mutex;
  std::map<void *, InstanceState> instances;
  std::map<void *, DeviceState> devices;
  uint64_t liveBytes = 0;
  uint64_t peakBytes = 0;
};

Layer &getLayer() {
  // Never destroyed, since a process may call Vulkan from its exit handlers.
  static auto *layer = new Layer;
  return *layer;
}

/// A handle starts with the loader's dispatch table, which a physical device
/// shares with its instance, and a queue with its device.
void *getKey(void *handle) { return *static_cast<void **>(handle); }

InstanceState &getInstance(void *handle) {
  std::scoped_lock lock(getLayer().mutex);
  return getLayer().instances[getKey(handle)];
}

DeviceState &getDevice(VkDevice device) {
  std::scoped_lock lock(getLayer().mutex);
  return getLayer().devices[getKey(device)];
}

template <typename Function>
Function getNext(VkDevice device, const char *name) {
  return reinterpret_cast<Function>(getDevice(device).findNext(device, name));
}

#define NEXT_OF_DEVICE(device, name) getNext<PFN_##name>(device, #name)
#define NEXT_OF_INSTANCE(handle, name)                                         \
  reinterpret_cast<PFN_##name>(getInstance(handle).next.at(#name))

bool wantsFakeDiscrete() {
  const char *value = std::getenv("SNUG_FAKE_DISCRETE");
  return value && std::string_view(value) == "1";
}

/// The caller holds the lock.
void writePeak(const Layer &layer) {
  if (const char *path = std::getenv("SNUG_COUNT_MEMORY_FILE"))
    std::ofstream(path) << layer.peakBytes << "\n";
}

/// Takes this layer's link off the chain that the loader put in a create info.
template <typename ChainInfo>
auto takeLink(const void *chain, VkStructureType type) {
  const auto *found = static_cast<const ChainInfo *>(chain);
  while (found->sType != type || found->function != VK_LAYER_LINK_INFO)
    found = static_cast<const ChainInfo *>(found->pNext);
  auto *info = const_cast<ChainInfo *>(found);
  auto link = *info->u.pLayerInfo;
  info->u.pLayerInfo = link.pNext;
  return link;
}

//===----------------------------------------------------------------------===//
// A discrete GPU's memory
//===----------------------------------------------------------------------===//

RealTypes findRealTypes(const VkPhysicalDeviceMemoryProperties &real) {
  RealTypes types = {};
  for (size_t fake = 0; fake < types.size(); ++fake) // Vulkan promises both.
    while ((real.memoryTypes[types[fake]].propertyFlags & fakeFlags[fake]) !=
           fakeFlags[fake])
      ++types[fake];
  return types;
}

void disguise(VkPhysicalDeviceMemoryProperties &memory) {
  if (!wantsFakeDiscrete())
    return;
  RealTypes realTypes = findRealTypes(memory);
  VkPhysicalDeviceMemoryProperties fake{.memoryTypeCount = fakeFlags.size(),
                                        .memoryHeapCount = fakeFlags.size()};
  for (uint32_t type : {deviceLocalType, hostVisibleType}) {
    fake.memoryTypes[type] = {fakeFlags[type], type};
    fake.memoryHeaps[type].size =
        memory.memoryHeaps[memory.memoryTypes[realTypes[type]].heapIndex].size;
  }
  fake.memoryHeaps[deviceLocalType].flags = VK_MEMORY_HEAP_DEVICE_LOCAL_BIT;
  memory = fake;
}

void disguise(VkDevice device, VkMemoryRequirements &needs) {
  const DeviceState &state = getDevice(device);
  if (!state.isFake)
    return;
  uint32_t fakeBits = 0;
  for (uint32_t type : {deviceLocalType, hostVisibleType})
    fakeBits |= (needs.memoryTypeBits >> state.realTypes[type] & 1) << type;
  needs.memoryTypeBits = fakeBits;
}

VKAPI_ATTR void VKAPI_CALL getMemoryProperties(
    VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties *memory) {
  NEXT_OF_INSTANCE(physical, vkGetPhysicalDeviceMemoryProperties)(physical,
                                                                  memory);
  disguise(*memory);
}

VKAPI_ATTR void VKAPI_CALL getMemoryProperties2(
    VkPhysicalDevice physical, VkPhysicalDeviceMemoryProperties2 *memory) {
  NEXT_OF_INSTANCE(physical, vkGetPhysicalDeviceMemoryProperties2)(physical,
                                                                   memory);
  disguise(memory->memoryProperties);
}

VKAPI_ATTR void VKAPI_CALL getBufferRequirements(VkDevice device,
                                                 VkBuffer buffer,
                                                 VkMemoryRequirements *needs) {
  NEXT_OF_DEVICE(device, vkGetBufferMemoryRequirements)(device, buffer, needs);
  disguise(device, *needs);
}

VKAPI_ATTR void VKAPI_CALL getBufferRequirements2(
    VkDevice device, const VkBufferMemoryRequirementsInfo2 *info,
    VkMemoryRequirements2 *needs) {
  NEXT_OF_DEVICE(device, vkGetBufferMemoryRequirements2)(device, info, needs);
  disguise(device, needs->memoryRequirements);
}

VKAPI_ATTR VkResult VKAPI_CALL mapMemory(VkDevice device, VkDeviceMemory memory,
                                         VkDeviceSize offset, VkDeviceSize size,
                                         VkMemoryMapFlags flags, void **data) {
  DeviceState &state = getDevice(device);
  if (std::scoped_lock lock(getLayer().mutex);
      state.allocations[memory].refusesMapping)
    return VK_ERROR_MEMORY_MAP_FAILED;
  return NEXT_OF_DEVICE(device, vkMapMemory)(device, memory, offset, size,
                                             flags, data);
}

//===----------------------------------------------------------------------===//
// Counting
//===----------------------------------------------------------------------===//

VKAPI_ATTR VkResult VKAPI_CALL
allocateMemory(VkDevice device, const VkMemoryAllocateInfo *info,
               const VkAllocationCallbacks *allocator, VkDeviceMemory *memory) {
  DeviceState &state = getDevice(device);
  VkMemoryAllocateInfo realInfo = *info;
  if (state.isFake)
    realInfo.memoryTypeIndex = state.realTypes.at(info->memoryTypeIndex);
  VkResult result = NEXT_OF_DEVICE(device, vkAllocateMemory)(device, &realInfo,
                                                             allocator, memory);
  if (result != VK_SUCCESS)
    return result;

  Layer &layer = getLayer();
  std::scoped_lock lock(layer.mutex);
  state.allocations[*memory] = {info->allocationSize,
                                state.isFake &&
                                    info->memoryTypeIndex == deviceLocalType};
  layer.liveBytes += info->allocationSize;
  if (layer.liveBytes > layer.peakBytes) {
    layer.peakBytes = layer.liveBytes;
    writePeak(layer);
  }
  return result;
}

VKAPI_ATTR void VKAPI_CALL freeMemory(VkDevice device, VkDeviceMemory memory,
                                      const VkAllocationCallbacks *allocator) {
  DeviceState &state = getDevice(device);
  if (std::scoped_lock lock(getLayer().mutex);
      auto freed = state.allocations.extract(memory))
    getLayer().liveBytes -= freed.mapped().sizeBytes;
  NEXT_OF_DEVICE(device, vkFreeMemory)(device, memory, allocator);
}

VKAPI_ATTR VkResult VKAPI_CALL submit(VkQueue queue, uint32_t count,
                                      const VkSubmitInfo *infos,
                                      VkFence fence) {
  if (const char *path = std::getenv("SNUG_SUBMISSIONS_FILE"))
    std::ofstream(path, std::ios::app) << "\n";
  std::unique_lock lock(getLayer().mutex);
  PFN_vkQueueSubmit next = getLayer().devices[getKey(queue)].submit;
  lock.unlock();
  return next(queue, count, infos, fence);
}

//===----------------------------------------------------------------------===//
// The loader's interface
//===----------------------------------------------------------------------===//

VKAPI_ATTR VkResult VKAPI_CALL
createInstance(const VkInstanceCreateInfo *info,
               const VkAllocationCallbacks *allocator, VkInstance *instance) {
  auto findNext =
      takeLink<VkLayerInstanceCreateInfo>(
          info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)
          .pfnNextGetInstanceProcAddr;
  auto create = reinterpret_cast<PFN_vkCreateInstance>(
      findNext(VK_NULL_HANDLE, "vkCreateInstance"));
  VkResult result = create(info, allocator, instance);
  if (result != VK_SUCCESS)
    return result;
  InstanceState state{*instance, findNext};
  for (const char *name : {"vkEnumerateDeviceExtensionProperties",
                           "vkGetPhysicalDeviceMemoryProperties",
                           "vkGetPhysicalDeviceMemoryProperties2"})
    state.next[name] = findNext(*instance, name);
  getInstance(*instance) = std::move(state);
  return result;
}

VKAPI_ATTR VkResult VKAPI_CALL
createDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
             const VkAllocationCallbacks *allocator, VkDevice *device) {
  auto link = takeLink<VkLayerDeviceCreateInfo>(
      info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
  auto create =
      reinterpret_cast<PFN_vkCreateDevice>(link.pfnNextGetInstanceProcAddr(
          getInstance(physical).instance, "vkCreateDevice"));
  if (snug::test::getFakeSpills())
    snug::test::withdrawStatistics(*info);
  VkResult result = create(physical, info, allocator, device);
  if (result != VK_SUCCESS)
    return result;
  VkPhysicalDeviceMemoryProperties real{};
  NEXT_OF_INSTANCE(physical, vkGetPhysicalDeviceMemoryProperties)(physical,
                                                                  &real);
  getDevice(*device) = {link.pfnNextGetDeviceProcAddr, findRealTypes(real),
                        wantsFakeDiscrete()};
  getDevice(*device).submit = NEXT_OF_DEVICE(*device, vkQueueSubmit);
  // A process that allocates nothing has a peak too.
  std::scoped_lock lock(getLayer().mutex);
  writePeak(getLayer());
  return result;
}

VKAPI_ATTR VkResult VKAPI_CALL createShaderModule(
    VkDevice device, const VkShaderModuleCreateInfo *info,
    const VkAllocationCallbacks *allocator, VkShaderModule *shader) {
  std::vector<uint32_t> words(info->pCode, info->pCode + info->codeSize / 4);
  if (const char *fault = std::getenv("SNUG_PLANT_FAULT"))
    snug::test::plantFault(fault, words);
  VkShaderModuleCreateInfo altered = *info;
  altered.pCode = words.data();
  return NEXT_OF_DEVICE(device, vkCreateShaderModule)(device, &altered,
                                                      allocator, shader);
}

VKAPI_ATTR VkResult VKAPI_CALL listExtensions(VkPhysicalDevice physical,
                                              const char *layer,
                                              uint32_t *count,
                                              VkExtensionProperties *items) {
  VkResult result =
      NEXT_OF_INSTANCE(physical, vkEnumerateDeviceExtensionProperties)(
          physical, layer, count, items);
  if (result != VK_SUCCESS || layer || !snug::test::getFakeSpills())
    return result;
  // There is room, since the caller has asked for the count first.
  if (items)
    items[*count] = {VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME, 1};
  ++*count;
  return result;
}

template <typename Function>
PFN_vkVoidFunction erase(Function function) {
  return reinterpret_cast<PFN_vkVoidFunction>(function);
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL getDeviceFunction(VkDevice device,
                                                           const char *name);
VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL
getInstanceFunction(VkInstance instance, const char *name);

PFN_vkVoidFunction findHook(std::string_view name) {
  if (name.ends_with("2KHR")) // The extension's name for a function of 1.1.
    name.remove_suffix(3);
  const auto hooks =
      std::to_array<std::pair<std::string_view, PFN_vkVoidFunction>>({
          {"vkAllocateMemory", erase(allocateMemory)},
          {"vkCreateDevice", erase(createDevice)},
          {"vkCreateInstance", erase(createInstance)},
          {"vkCreateShaderModule", erase(createShaderModule)},
          {"vkEnumerateDeviceExtensionProperties", erase(listExtensions)},
          {"vkFreeMemory", erase(freeMemory)},
          {"vkGetBufferMemoryRequirements", erase(getBufferRequirements)},
          {"vkGetBufferMemoryRequirements2", erase(getBufferRequirements2)},
          {"vkGetDeviceProcAddr", erase(getDeviceFunction)},
          {"vkGetInstanceProcAddr", erase(getInstanceFunction)},
          {"vkGetPhysicalDeviceMemoryProperties", erase(getMemoryProperties)},
          {"vkGetPhysicalDeviceMemoryProperties2", erase(getMemoryProperties2)},
          {"vkMapMemory", erase(mapMemory)},
          {"vkQueueSubmit", erase(submit)},
      });
  for (auto [hooked, hook] : hooks)
    if (hooked == name)
      return hook;
  return nullptr;
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL getDeviceFunction(VkDevice device,
                                                           const char *name) {
  if (snug::test::getFakeSpills()) {
    if (std::string_view(name) == "vkGetPipelineExecutablePropertiesKHR")
      return erase(snug::test::countExecutables);
    if (std::string_view(name) == "vkGetPipelineExecutableStatisticsKHR")
      return erase(snug::test::getStatistics);
  }
  PFN_vkVoidFunction next = getDevice(device).findNext(device, name);
  PFN_vkVoidFunction hook = findHook(name);
  return next && hook ? hook : next;
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL
getInstanceFunction(VkInstance instance, const char *name) {
  if (PFN_vkVoidFunction hook = findHook(name))
    return hook;
  return instance ? getInstance(instance).findNext(instance, name) : nullptr;
}

} // namespace

/// The manifest names this as `vkNegotiateLoaderLayerInterfaceVersion`.
extern "C" VKAPI_ATTR VkResult VKAPI_CALL
negotiateCountMemoryLayer(VkNegotiateLayerInterface *interface) {
  interface->loaderLayerInterfaceVersion =
      std::min(interface->loaderLayerInterfaceVersion, 2U);
  interface->pfnGetInstanceProcAddr = getInstanceFunction;
  interface->pfnGetDeviceProcAddr = getDeviceFunction;
  return VK_SUCCESS;
}
