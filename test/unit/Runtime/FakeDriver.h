//===- FakeDriver.h - The real driver, watched and misbehaving --*- C++ -*-===//

#ifndef SNUG_TEST_UNIT_RUNTIME_FAKEDRIVER_H
#define SNUG_TEST_UNIT_RUNTIME_FAKEDRIVER_H

#include "Vulkan.h"

#include <functional>
#include <map>
#include <mutex>
#include <string>

namespace snug::test {

/// Wine does not pass layers on to a program.
#ifdef _WIN32
constexpr bool hasValidationLayer = false;
#else
constexpr bool hasValidationLayer = true;
#endif

/// Stands between the launcher and Vulkan while it exists; one at a time.
class FakeDriver {
public:
  FakeDriver();
  FakeDriver(const FakeDriver &) = delete;
  ~FakeDriver();

  /// For `snug_device_options::get_instance_proc_addr`.
  static PFN_vkVoidFunction getEntryPoint();
  /// Whether this thread is now inside a Vulkan call.
  static bool isInside();

  int count(std::string_view function) const;
  /// Of all functions that create or allocate.
  int countCreations() const;
  /// Those that were created, and neither destroyed nor freed.
  int countLiveObjects() const;

  /// Called before each function that can fail; anything but VK_SUCCESS is
  /// returned in its stead.
  std::function<VkResult(std::string_view)> intercept;
  std::function<void(VkPhysicalDeviceProperties &)> editProperties;
  /// Presents a discrete GPU, whose device-local memory cannot be mapped.
  bool isDiscrete = false;
  /// With that, presents a phone instead: the device-local memory can be
  /// mapped, and only another type is cached, which is not coherent.
  bool isPhone = false;
  /// Acts as MoltenVK does: the device is listed only on request, and is
  /// created only with the portability subset and without robust access.
  bool isPortable = false;
  /// If not 0, what VK_KHR_maintenance4 gives as `maxBufferSize`.
  uint64_t maxBufferBytes = 0;
  /// If not 0, the heap's size, past which allocations fail.
  uint64_t heapBytes = 0;
  /// What the last pipeline cache started with.
  size_t initialCacheBytes = 0;
  /// The code of the last shader module.
  std::vector<uint32_t> lastKernel;

private:
  template <typename Name, typename Function>
  friend struct Hook;

  mutable std::mutex mutex;
  std::map<std::string_view, int> counts;
  std::map<VkDeviceMemory, VkMemoryAllocateInfo> allocations;
};

} // namespace snug::test

#endif // SNUG_TEST_UNIT_RUNTIME_FAKEDRIVER_H
