//===- DecisionsTest.cpp - Choices, on described devices ------------------===//

#include "ChooseDevice.h"
#include "MemoryTypes.h"
#include "Poison.h"
#include "Requirements.h"
#include "Testing.h"

namespace snug::runtime {
namespace {

using namespace test;

PhysicalDevice makeDevice(std::string_view name, VkPhysicalDeviceType type,
                          uint32_t version = VK_API_VERSION_1_1) {
  PhysicalDevice device{
      .properties = {.apiVersion = version, .deviceType = type},
      .queueFamily = 0};
  name.copy(device.properties.deviceName, name.size());
  return device;
}

std::vector<PhysicalDevice> makeDevices() {
  return {makeDevice("llvmpipe", VK_PHYSICAL_DEVICE_TYPE_CPU),
          makeDevice("Old", VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
                     VK_API_VERSION_1_0),
          makeDevice("Integrated 630", VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU),
          makeDevice("Discrete 4090", VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU)};
}

TEST(ChooseDevice, PrefersDiscreteThenIntegratedThenCpu) {
  std::vector<PhysicalDevice> devices = makeDevices();
  EXPECT_EQ(require(chooseDevice(devices, "")), 3U);
  EXPECT_EQ(require(chooseDevice(std::span(devices).first(3), "")), 2U);
  EXPECT_EQ(require(chooseDevice(std::span(devices).first(2), "")), 0U);
}

TEST(ChooseDevice, SelectsByIndexOrName) {
  std::vector<PhysicalDevice> devices = makeDevices();
  EXPECT_EQ(require(chooseDevice(devices, "0")), 0U);
  EXPECT_EQ(require(chooseDevice(devices, "LLVM")), 0U);
  EXPECT_EQ(require(chooseDevice(devices, "630")), 2U);
  EXPECT_TRUE(
      failsWith(chooseDevice(devices, "4"),
                "no device matches '4'; the devices are 0: llvmpipe, 1: Old"));
  EXPECT_TRUE(failsWith(chooseDevice(devices, "old"), "Vulkan 1.1"));
}

constexpr VkMemoryPropertyFlags local = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags mappable =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags cached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

std::tuple<int, int, bool>
choose(const VkPhysicalDeviceMemoryProperties &memory, uint32_t allowedTypes,
       bool mayBeUnified) {
  MemoryTypes types =
      require(chooseMemoryTypes(memory, allowedTypes, mayBeUnified));
  return {types.device, types.staging, types.isUnified};
}

TEST(MemoryTypes, ASmallMappableHeapIsNotUnifiedMemory) {
  VkPhysicalDeviceMemoryProperties memory{4,
                                          {{local, 0},
                                           {mappable, 1},
                                           {mappable | cached, 1},
                                           {local | mappable, 2}},
                                          3,
                                          {{8000}, {16000}, {256}}};
  EXPECT_EQ(choose(memory, 0b1111, true), std::tuple(0, 2, false));
}

TEST(MemoryTypes, UnifiedMemoryIsCachedIfItCanBe) {
  VkPhysicalDeviceMemoryProperties memory{
      3,
      {{local, 0}, {local | mappable, 0}, {local | mappable | cached, 0}},
      1,
      {{8000}}};
  EXPECT_EQ(choose(memory, 0b111, true), std::tuple(2, 2, true));
  EXPECT_EQ(choose(memory, 0b011, true), std::tuple(1, 1, true));
  EXPECT_EQ(choose(memory, 0b111, false), std::tuple(0, 2, false));
  EXPECT_TRUE(
      failsWith(chooseMemoryTypes(memory, 0b001, true), "memory types"));
}

TEST(MemoryTypes, UncachedUnifiedMemoryIsReadThroughACachedType) {
  constexpr auto incoherent =
      local | cached | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
  VkPhysicalDeviceMemoryProperties memory{
      3,
      {{local | mappable, 0}, {incoherent, 0}, {mappable | cached, 1}},
      2,
      {{8000}, {8000}}};
  EXPECT_EQ(choose(memory, 0b111, true), std::tuple(0, 2, true));
  EXPECT_EQ(choose(memory, 0b011, true), std::tuple(0, 1, true));
  EXPECT_TRUE(require(chooseMemoryTypes(memory, 0b011, true)).needsStaging());
  EXPECT_FALSE(require(chooseMemoryTypes(memory, 0b001, true)).needsStaging());
}

TEST(Requirements, AreMetAtEachLimitAndAllNamedPastIt) {
  Target device{.subgroupSize = 32};
  format::Program program{.blocks = {{.sizeBytes = 1 << 30}}};
  program.requirements = {false, false,         false,     8,   256,
                          16384, {1, 1, 65535}, 128 << 20, 256, 32};
  EXPECT_TRUE(succeeds(checkRequirements(program, device)));

  program.requirements = {
      true, true, true, 9, 257, 16385, {1, 1, 65536}, (128 << 20) + 1, 128, 8};
  ++program.blocks[0].sizeBytes;
  for (const char *need :
       {"shaderInt64", "shaderFloat64", "shaderFloat16",
        "9 bindings (the limit is 8)", "257 invocations",
        "16385 bytes of shared memory", "65536 workgroups", "in one binding",
        "in one allocation", "alignment of 128", "subgroups of 8",
        "--target=native"})
    EXPECT_TRUE(failsWith(checkRequirements(program, device), need));
}

TEST(DeadRanges, KeepOnlyValuesThatExistAndAreStillNeeded) {
  std::vector<format::LiveRange> live = {
      {32, 16, 2, 5}, {0, 16, 0, 2}, {16, 16, 1, 3}};
  using Ranges = std::vector<ByteRange>;
  EXPECT_EQ(findDeadRanges(live, 64, 0, 0), (Ranges{{16, 48}}));
  EXPECT_EQ(findDeadRanges(live, 64, 1, 1), (Ranges{{32, 32}}));
  EXPECT_EQ(findDeadRanges(live, 64, 1, 2), (Ranges{{0, 16}, {32, 32}}));
  EXPECT_EQ(findDeadRanges(live, 64, 2, 3), (Ranges{{0, 32}, {48, 16}}));
}

TEST(DeadRanges, SpareEveryWordWithALiveByte) {
  std::vector<format::LiveRange> live = {{5, 12, 0, 9}, {8, 2, 0, 9}};
  EXPECT_EQ(findDeadRanges(live, 27, 1, 2),
            (std::vector<ByteRange>{{0, 4}, {20, 4}}));
}

} // namespace
} // namespace snug::runtime
