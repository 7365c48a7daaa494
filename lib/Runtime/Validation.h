//===- Validation.h - Turn on the Khronos validation layer ------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_VALIDATION_H
#define SNUG_LIB_RUNTIME_VALIDATION_H

#include "DeviceOptions.h"

namespace snug::runtime {

/// Owns all that `enable` points a create info at, and the handler, so it must
/// outlive the Vulkan instance.
class Validation {
public:
  /// `checksBounds` adds GPU-assisted validation, which instruments kernels.
  Validation(MessageHandler handler, bool checksBounds);
  Validation(const Validation &) = delete;

  /// Adds the layer, with synchronization checks. This also covers the messages
  /// of creating and destroying the instance.
  Status enable(const GlobalFunctions &global, VkInstanceCreateInfo &info,
                std::vector<const char *> &extensions);

  /// A loader refuses instance extensions newer than itself, though the layer
  /// reads its settings without one. False if that cannot be the cause.
  static bool withdrawSettingsExtension(std::vector<const char *> &extensions);

  /// These two bracket the rest of the instance's life.
  Status attach(const GlobalFunctions &global, VkInstance instance);
  void detach(VkInstance instance);

private:
  MessageHandler handler;
  bool checksBounds;
  VkDebugUtilsMessengerCreateInfoEXT messengerInfo;
  VkDebugUtilsMessengerCreateInfoEXT chainedInfo = {};
  VkDebugUtilsMessengerEXT messenger = VK_NULL_HANDLE;
  PFN_vkDestroyDebugUtilsMessengerEXT destroyMessenger = nullptr;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_VALIDATION_H
