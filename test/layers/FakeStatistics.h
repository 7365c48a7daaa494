//===- FakeStatistics.h - Pipeline statistics for lavapipe ------*- C++ -*-===//

#ifndef SNUG_TEST_LAYERS_FAKESTATISTICS_H
#define SNUG_TEST_LAYERS_FAKESTATISTICS_H

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

namespace snug::test {

/// If it is set, every pipeline has this many spills.
inline const char *getFakeSpills() { return std::getenv("SNUG_FAKE_SPILLS"); }

/// The real driver would refuse the feature.
inline void withdrawStatistics(const VkDeviceCreateInfo &info) {
  using Features = VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR;
  for (auto *link = static_cast<Features *>(const_cast<void *>(info.pNext));
       link; link = static_cast<Features *>(link->pNext))
    if (link->sType ==
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR)
      link->pipelineExecutableInfo = VK_FALSE;
}

inline VKAPI_ATTR VkResult VKAPI_CALL
countExecutables(VkDevice, const VkPipelineInfoKHR *, uint32_t *count,
                 VkPipelineExecutablePropertiesKHR *) {
  *count = 1;
  return VK_SUCCESS;
}

/// Has the names of Mesa's driver for AMD.
inline VKAPI_ATTR VkResult VKAPI_CALL
getStatistics(VkDevice, const VkPipelineExecutableInfoKHR *, uint32_t *count,
              VkPipelineExecutableStatisticKHR *items) {
  const auto figures = std::to_array<std::pair<std::string_view, uint64_t>>(
      {{"VGPRs", 24},
       {"Spilled VGPRs", std::strtoull(getFakeSpills(), nullptr, 10)},
       {"Instructions", 170}});
  *count = items ? std::min<size_t>(*count, figures.size()) : figures.size();
  for (uint32_t index = 0; items && index < *count; ++index) {
    auto [name, value] = figures[index];
    items[index].name[name.copy(items[index].name, name.size())] = 0;
    items[index].format = VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR;
    items[index].value.u64 = value;
  }
  return VK_SUCCESS;
}

} // namespace snug::test

#endif // SNUG_TEST_LAYERS_FAKESTATISTICS_H
