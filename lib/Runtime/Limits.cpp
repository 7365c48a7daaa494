//===- Limits.cpp - A device's features and limits ------------------------===//

#include "Limits.h"

#include "snug/Format/DeviceBytes.h"
#include "snug/Format/Features.h"
#include "snug/Support/Try.h"

#include <algorithm>

namespace snug::runtime {
namespace {

/// Some drivers offer a million; no kernel gains from more than this.
constexpr uint32_t usefulBindings = 32;
/// A binding may be read as four-word vectors.
constexpr uint64_t vectorBytes = 16;

struct Subgroups {
  bool haveArithmetic;
  /// Zero without arithmetic, or if it varies.
  uint32_t size;
};

Result<Subgroups> querySubgroups(const InstanceFunctions &vk,
                                 VkPhysicalDevice device) {
  SNUG_TRY_LET(extensions, listExtensions(vk, device));
  VkPhysicalDeviceSubgroupSizeControlPropertiesEXT sizes{
      .sType =
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES_EXT};
  VkPhysicalDeviceSubgroupProperties subgroup{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
  if (hasExtension(extensions, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME))
    subgroup.pNext = &sizes;
  VkPhysicalDeviceProperties2 properties{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
      .pNext = &subgroup};
  vk.vkGetPhysicalDeviceProperties2(device, &properties);

  constexpr VkSubgroupFeatureFlags operations =
      VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_ARITHMETIC_BIT;
  bool isUsable = (subgroup.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
                  (subgroup.supportedOperations & operations) == operations;
  bool isFixed = isUsable && sizes.minSubgroupSize == sizes.maxSubgroupSize;
  return Subgroups{isUsable, isFixed ? subgroup.subgroupSize : 0};
}

/// In Vulkan 1.1 each comes with an extension. All false without it.
template <typename Features>
Result<Features> queryFeatures(const InstanceFunctions &vk,
                               VkPhysicalDevice device, const char *extension,
                               VkStructureType type) {
  SNUG_TRY_LET(extensions, listExtensions(vk, device));
  Features offered{.sType = type};
  VkPhysicalDeviceFeatures2 features{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &offered};
  if (hasExtension(extensions, extension))
    vk.vkGetPhysicalDeviceFeatures2(device, &features);
  return offered;
}

uint64_t queryMaxAllocationBytes(const InstanceFunctions &vk,
                                 VkPhysicalDevice device) {
  VkPhysicalDeviceMaintenance3Properties maintenance{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
  VkPhysicalDeviceProperties2 properties{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
      .pNext = &maintenance};
  vk.vkGetPhysicalDeviceProperties2(device, &properties);
  return maintenance.maxMemoryAllocationSize;
}

} // namespace

Result<Target> queryLimits(const InstanceFunctions &vk,
                           const PhysicalDevice &device) {
  const VkPhysicalDeviceLimits &limits = device.properties.limits;
  VkPhysicalDeviceFeatures features{};
  vk.vkGetPhysicalDeviceFeatures(device.handle, &features);
  SNUG_TRY_LET(
      narrow,
      queryFeatures<VkPhysicalDeviceShaderFloat16Int8FeaturesKHR>(
          vk, device.handle, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME,
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES_KHR));
  SNUG_TRY_LET(
      dot,
      queryFeatures<VkPhysicalDeviceShaderIntegerDotProductFeaturesKHR>(
          vk, device.handle, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME,
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES_KHR));
  SNUG_TRY_LET(subgroups, querySubgroups(vk, device.handle));
  return Target{
      .name = device.properties.deviceName,
      .tiling = device.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU
                    ? Tiling::Cpu
                    : Tiling::Gpu,
      .hasInt64 = features.shaderInt64 == VK_TRUE,
      .hasFloat64 = features.shaderFloat64 == VK_TRUE,
      .hasFloat16 = narrow.shaderFloat16 == VK_TRUE,
      .maxBindings = std::min(
          {usefulBindings, limits.maxPerStageDescriptorStorageBuffers,
           limits.maxDescriptorSetStorageBuffers, limits.maxPerStageResources}),
      .maxInvocations = std::min({limits.maxComputeWorkGroupInvocations,
                                  limits.maxComputeWorkGroupSize[0],
                                  limits.maxComputeWorkGroupSize[1]}),
      .maxSharedBytes = limits.maxComputeSharedMemorySize,
      .maxWorkgroupCount = std::ranges::min(limits.maxComputeWorkGroupCount),
      .subgroupSize = subgroups.size,
      .maxBindingBytes = limits.maxStorageBufferRange,
      .maxAllocationBytes = queryMaxAllocationBytes(vk, device.handle),
      .alignmentBytes = static_cast<uint32_t>(std::max<uint64_t>(
          vectorBytes, limits.minStorageBufferOffsetAlignment)),
      .maxAllocationCount = limits.maxMemoryAllocationCount,
      .hasIntegerDot = dot.shaderIntegerDotProduct == VK_TRUE,
      .hasSubgroups = subgroups.haveArithmetic};
}

Status checkRequirements(const format::Program &program, const Target &device) {
  const format::Requirements &needs = program.requirements;
  std::string unmet;
  auto report = [&](const std::string &need) {
    unmet += (unmet.empty() ? "" : ", ") + need;
  };
  auto checkLimit = [&](const std::string &what, uint64_t needed,
                        uint64_t offered) {
    if (needed > offered)
      report(std::to_string(needed) + " " + what + " (the limit is " +
             std::to_string(offered) + ")");
  };

  for (const Feature &feature : deviceFeatures)
    if (needs.*feature.isNeeded && !(device.*feature.isOffered))
      report(std::string(feature.vulkanName));
  checkLimit("bindings", needs.bindings, device.maxBindings);
  checkLimit("invocations per workgroup", needs.invocations,
             device.maxInvocations);
  checkLimit("bytes of shared memory", needs.sharedBytes,
             device.maxSharedBytes);
  checkLimit("workgroups along one axis",
             std::ranges::max(needs.workgroupCount), device.maxWorkgroupCount);
  checkLimit("bytes in one binding", needs.bindingBytes,
             device.maxBindingBytes);
  uint64_t largestBlockBytes = 0;
  for (const format::Block &block : program.blocks)
    if (block.kind != format::BlockKind::External)
      largestBlockBytes =
          std::max(largestBlockBytes, format::getSegmentBytes(block, 0));
  checkLimit("bytes in one allocation", largestBlockBytes,
             device.maxAllocationBytes);
  checkLimit("allocations", format::countAllocations(program, device),
             device.maxAllocationCount);
  if (needs.alignmentBytes < device.alignmentBytes)
    report("an alignment of " + std::to_string(needs.alignmentBytes) +
           " bytes (the least is " + std::to_string(device.alignmentBytes) +
           ")");
  if (needs.subgroupSize != 0 && needs.subgroupSize != device.subgroupSize)
    report("subgroups of " + std::to_string(needs.subgroupSize));

  if (unmet.empty())
    return {};
  return Error{
      "the program needs what " + device.name + " does not offer: " + unmet +
          "; compile it with --target=native, or with --target=minimal "
          "for any device",
      ErrorKind::Unsupported};
}

} // namespace snug::runtime
