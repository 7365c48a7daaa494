//===- Limits.cpp - A device's features and limits ------------------------===//

#include "Limits.h"

#include <algorithm>
#include <array>

namespace snug::runtime {
namespace {

/// Some drivers offer a million; no kernel gains from more than this.
constexpr uint32_t usefulBindings = 32;
/// A binding may be read as four-word vectors.
constexpr uint64_t vectorBytes = 16;

/// Of Imagination, Arm, Broadcom and Qualcomm, whose GPUs run few invocations
/// at once if each takes more registers than this.
constexpr uint32_t phoneRegisterWords = 64;
constexpr std::array<uint32_t, 4> phoneVendors = {0x1010, 0x13B5, 0x14E4,
                                                  0x5143};

void addFeatures(const Queries &queries, Target &target) {
  target.hasFloat16 =
      queries
          .getFeatures<VkPhysicalDeviceShaderFloat16Int8FeaturesKHR>(
              VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES_KHR,
              VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME)
          .shaderFloat16;
  target.hasIntegerDot =
      queries
          .getFeatures<VkPhysicalDeviceShaderIntegerDotProductFeaturesKHR>(
              VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES_KHR,
              VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME)
          .shaderIntegerDotProduct;
  target.hasStorage16 =
      queries
          .getFeatures<VkPhysicalDevice16BitStorageFeatures>(
              VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES)
          .storageBuffer16BitAccess;
  target.hasStorage8 =
      queries
          .getFeatures<VkPhysicalDevice8BitStorageFeaturesKHR>(
              VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_8BIT_STORAGE_FEATURES_KHR,
              VK_KHR_8BIT_STORAGE_EXTENSION_NAME)
          .storageBuffer8BitAccess;
}

/// Lavapipe has kept what all lanes share in scalars since Mesa 25.1. Only such
/// a device gains from addresses, which can cost another driver memory.
void addAddresses(const Queries &queries, const PhysicalDevice &device,
                  Target &target) {
  target.hasAddresses =
      target.tiling == Tiling::Cpu &&
      queries
          .getFeatures<VkPhysicalDeviceBufferDeviceAddressFeaturesKHR>(
              VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES_KHR,
              VK_KHR_BUFFER_DEVICE_ADDRESS_EXTENSION_NAME)
          .bufferDeviceAddress;
  target.joinsLoads =
      target.hasAddresses && target.hasInt64 && target.subgroupSize != 0 &&
      device.properties.vendorID == VK_VENDOR_ID_MESA &&
      device.properties.driverVersion >= VK_MAKE_VERSION(25, 1, 0);
}

void addSubgroups(const Queries &queries, Target &target) {
  auto subgroup = queries.getProperties<VkPhysicalDeviceSubgroupProperties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES);
  auto sizes = queries.getProperties<
      VkPhysicalDeviceSubgroupSizeControlPropertiesEXT>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES_EXT,
      VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);
  constexpr VkSubgroupFeatureFlags operations =
      VK_SUBGROUP_FEATURE_BASIC_BIT | VK_SUBGROUP_FEATURE_ARITHMETIC_BIT;
  target.hasSubgroups =
      (subgroup.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) &&
      (subgroup.supportedOperations & operations) == operations;
  if (target.hasSubgroups && sizes.minSubgroupSize == sizes.maxSubgroupSize)
    target.subgroupSize = subgroup.subgroupSize;
}

/// Each allocation is one buffer, so both limits apply.
uint64_t findMaxAllocationBytes(const Queries &queries) {
  uint64_t memoryBytes =
      queries
          .getProperties<VkPhysicalDeviceMaintenance3Properties>(
              VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES)
          .maxMemoryAllocationSize;
  uint64_t bufferBytes =
      queries
          .getProperties<VkPhysicalDeviceMaintenance4PropertiesKHR>(
              VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES_KHR,
              VK_KHR_MAINTENANCE_4_EXTENSION_NAME)
          .maxBufferSize;
  return bufferBytes == 0 ? memoryBytes : std::min(memoryBytes, bufferBytes);
}

} // namespace

Target queryLimits(const Queries &queries, const PhysicalDevice &device) {
  const VkPhysicalDeviceLimits &limits = device.properties.limits;
  VkPhysicalDeviceFeatures features = queries.getCoreFeatures();
  Target target{
      .name = device.properties.deviceName,
      .tiling = device.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU
                    ? Tiling::Cpu
                    : Tiling::Gpu,
      .hasInt64 = features.shaderInt64 == VK_TRUE,
      .hasFloat64 = features.shaderFloat64 == VK_TRUE,
      .maxBindings = std::min(
          {usefulBindings, limits.maxPerStageDescriptorStorageBuffers,
           limits.maxDescriptorSetStorageBuffers, limits.maxPerStageResources}),
      .maxInvocations = std::min({limits.maxComputeWorkGroupInvocations,
                                  limits.maxComputeWorkGroupSize[0],
                                  limits.maxComputeWorkGroupSize[1]}),
      .maxSharedBytes = limits.maxComputeSharedMemorySize,
      .maxWorkgroupCount = std::ranges::min(limits.maxComputeWorkGroupCount),
      .maxBindingBytes = limits.maxStorageBufferRange,
      .maxAllocationBytes = findMaxAllocationBytes(queries),
      .alignmentBytes = static_cast<uint32_t>(std::max<uint64_t>(
          vectorBytes, limits.minStorageBufferOffsetAlignment)),
      .maxAllocationCount = limits.maxMemoryAllocationCount};
  addFeatures(queries, target);
  addSubgroups(queries, target);
  addAddresses(queries, device, target);
  if (std::ranges::count(phoneVendors, device.properties.vendorID) != 0)
    target.registerWords = phoneRegisterWords;
  return target;
}

} // namespace snug::runtime
