//===- Queries.h - Ask a device for more than Vulkan 1.0 says ---*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_QUERIES_H
#define SNUG_LIB_RUNTIME_QUERIES_H

#include "Vulkan.h"
#include "snug/Support/Try.h"

namespace snug::runtime {

/// Fills in a struct that extends the device's features or properties. It stays
/// zero if the device lacks the extension that it comes with in Vulkan 1.1.
class Queries {
public:
  static Result<Queries> create(const InstanceFunctions &vk,
                                VkPhysicalDevice device) {
    SNUG_TRY_LET(extensions, listExtensions(vk, device));
    return Queries(vk, device, std::move(extensions));
  }

  bool offers(const char *extension) const {
    return hasExtension(extensions, extension);
  }

  template <typename Features>
  Features getFeatures(VkStructureType type,
                       const char *extension = nullptr) const {
    Features found{.sType = type};
    VkPhysicalDeviceFeatures2 all{
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &found};
    if (!extension || offers(extension))
      vk->vkGetPhysicalDeviceFeatures2(device, &all);
    return found;
  }

  template <typename Properties>
  Properties getProperties(VkStructureType type,
                           const char *extension = nullptr) const {
    Properties found{.sType = type};
    VkPhysicalDeviceProperties2 all{
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
        .pNext = &found};
    if (!extension || offers(extension))
      vk->vkGetPhysicalDeviceProperties2(device, &all);
    return found;
  }

private:
  Queries(const InstanceFunctions &vk, VkPhysicalDevice device,
          std::vector<VkExtensionProperties> extensions)
      : vk(&vk), device(device), extensions(std::move(extensions)) {}

  const InstanceFunctions *vk;
  VkPhysicalDevice device;
  std::vector<VkExtensionProperties> extensions;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_QUERIES_H
