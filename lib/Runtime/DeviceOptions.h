//===- DeviceOptions.h - How to open a device -------------------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_DEVICEOPTIONS_H
#define SNUG_LIB_RUNTIME_DEVICEOPTIONS_H

#include "Vulkan.h"

#include <functional>
#include <optional>
#include <string>

namespace snug::runtime {

using MessageHandler = std::function<void(const char *)>;

/// Objects that the application keeps owning.
struct BorrowedDevice {
  VkInstance instance = VK_NULL_HANDLE;
  VkPhysicalDevice physicalDevice = VK_NULL_HANDLE;
  VkDevice device = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;
  uint64_t queueFamily = 0;
  VkPhysicalDeviceFeatures features = {};
  bool hasFloat16 = false;
  bool hasIntegerDot = false;
  bool hasStorage16 = false;
  bool hasStorage8 = false;
  bool hasFloatControls = false;
};

/// `snug_device_options` explains the fields.
struct DeviceOptions {
  std::string selector;
  std::string pipelineCachePath;
  uint64_t maxSubmissionWork = 0;
  MessageHandler onValidationMessage;
  PFN_vkGetInstanceProcAddr getInstanceProcAddr = nullptr;
  std::optional<BorrowedDevice> borrowed;
  bool checksBounds = false;
  /// Refuses a device that gives no statistics of its pipelines.
  bool capturesStatistics = false;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_DEVICEOPTIONS_H
