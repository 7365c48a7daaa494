//===- MemoryTypes.cpp - Where buffers live -------------------------------===//
// Only the largest device-local heap is used for blocks. Many GPUs also have a
// small one that the host can map, which does not make their memory unified.
//===----------------------------------------------------------------------===//

#include "MemoryTypes.h"

#include <optional>

namespace snug::runtime {
namespace {

constexpr VkMemoryPropertyFlags deviceLocal =
    VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags mappable =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
/// Results are read back, which is slow from uncached memory.
constexpr VkMemoryPropertyFlags cached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

/// The first type with the best score. Vulkan lists a type before those that
/// add flags to it, and faster types before slower ones.
template <typename Score>
std::optional<uint32_t>
findBestType(const VkPhysicalDeviceMemoryProperties &memory,
             uint32_t allowedTypes, VkMemoryPropertyFlags needed, Score score) {
  std::optional<uint32_t> best;
  for (uint32_t index = 0; index < memory.memoryTypeCount; ++index) {
    const VkMemoryType &type = memory.memoryTypes[index];
    // Other flags need features that are not enabled.
    bool isPlain =
        (type.propertyFlags & ~(deviceLocal | mappable | cached)) == 0;
    if (!(allowedTypes >> index & 1) || !isPlain ||
        (type.propertyFlags & needed) != needed)
      continue;
    if (!best || score(type) > score(memory.memoryTypes[*best]))
      best = index;
  }
  return best;
}

} // namespace

Result<MemoryTypes>
chooseMemoryTypes(const VkPhysicalDeviceMemoryProperties &memory,
                  uint32_t allowedTypes, bool mayBeUnified) {
  auto getHeapBytes = [&](const VkMemoryType &type) {
    return memory.memoryHeaps[type.heapIndex].size;
  };
  std::optional<uint32_t> device =
      findBestType(memory, allowedTypes, deviceLocal, getHeapBytes);
  std::optional<uint32_t> staging = findBestType(
      memory, allowedTypes, mappable, [](const VkMemoryType &type) {
        return std::pair((type.propertyFlags & cached) != 0,
                         !(type.propertyFlags & deviceLocal));
      });
  if (!device || !staging)
    return Error{
        "the device lacks the memory types that Vulkan promises for buffers",
        ErrorKind::Unsupported};

  std::optional<uint32_t> unified =
      findBestType(memory, allowedTypes, deviceLocal | mappable,
                   [&](const VkMemoryType &type) {
                     return std::pair(getHeapBytes(type),
                                      (type.propertyFlags & cached) != 0);
                   });
  if (!mayBeUnified || !unified ||
      getHeapBytes(memory.memoryTypes[*unified]) !=
          getHeapBytes(memory.memoryTypes[*device]))
    return MemoryTypes{*device, *staging, false};
  std::optional<uint32_t> forReading = findBestType(
      memory, allowedTypes, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | cached,
      [](const VkMemoryType &type) { return type.propertyFlags & mappable; });
  if (forReading && !(memory.memoryTypes[*unified].propertyFlags & cached))
    return MemoryTypes{*unified, *forReading, true, true};
  return MemoryTypes{*unified, *staging, true};
}

} // namespace snug::runtime
