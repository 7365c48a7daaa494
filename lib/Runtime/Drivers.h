//===- Drivers.h - The Vulkan instance and its devices ----------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_DRIVERS_H
#define SNUG_LIB_RUNTIME_DRIVERS_H

#include "Validation.h"
#include "Vulkan.h"

#include <optional>

namespace snug::runtime {

struct PhysicalDevice {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  VkPhysicalDeviceProperties properties = {};
  /// The first queue family that runs compute shaders.
  std::optional<uint32_t> queueFamily;
};

/// Owns the `VkInstance`, unless it is borrowed.
class Drivers {
public:
  Drivers() = default;
  Drivers(const Drivers &) = delete;
  ~Drivers();

  Status open(const DeviceOptions &options);

  /// Not empty.
  Result<std::vector<PhysicalDevice>> listDevices() const;

  /// Fails unless snug can run on the device and its queue.
  Result<PhysicalDevice> examine(const BorrowedDevice &borrowed) const;

  InstanceFunctions vk;

private:
  std::optional<Validation> validation;
  /// Null if borrowed.
  VkInstance instance = VK_NULL_HANDLE;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_DRIVERS_H
