//===- Queries.h - Ask a device what it offers ------------------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_QUERIES_H
#define SNUG_LIB_RUNTIME_QUERIES_H

#include "Vulkan.h"
#include "snug/Support/Try.h"

namespace snug::runtime {

class Queries {
public:
  static Result<Queries> create(const InstanceFunctions &vk,
                                VkPhysicalDevice device) {
    auto query = [&](uint32_t *count, VkExtensionProperties *items) {
      return vk.vkEnumerateDeviceExtensionProperties(device, nullptr, count,
                                                     items);
    };
    SNUG_TRY_LET(extensions,
                 enumerate<VkExtensionProperties>(
                     "vkEnumerateDeviceExtensionProperties", query));
    return Queries(vk, device, std::move(extensions));
  }

  bool offers(const char *extension) const {
    return hasExtension(extensions, extension);
  }

  VkPhysicalDeviceFeatures getCoreFeatures() const {
    VkPhysicalDeviceFeatures features{};
    vk->vkGetPhysicalDeviceFeatures(device, &features);
    return features;
  }

  /// These two fill in a struct that extends the features or the properties. It
  /// stays zero if the device lacks the extension that it comes with in
  /// Vulkan 1.1.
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
