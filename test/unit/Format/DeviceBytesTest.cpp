//===- DeviceBytesTest.cpp - What the launcher allocates ------------------===//

#include "snug/Format/DeviceBytes.h"

#include "snug/Support/Sizes.h"

#include <gtest/gtest.h>

namespace snug::format {
namespace {

constexpr uint64_t kib = 1 << 10;
constexpr uint64_t mib = 1 << 20;

Program makeProgram(uint64_t constantBytes, uint64_t arenaBytes,
                    uint64_t inputBytes) {
  return {.blocks = {{BlockKind::Constants, constantBytes},
                     {BlockKind::Arena, arenaBytes}},
          .constants = {{.stored = {.sizeBytes = constantBytes}}},
          .entries = {{.inputs = {{ElementType::I8, {inputBytes}}}}}};
}

TEST(DeviceBytes, UnifiedMemoryHoldsOnlyTheRoundedBlocks) {
  Target target{.allocationGranuleBytes = 16, .unifiedMemory = true};
  EXPECT_EQ(getDeviceBytes(makeProgram(100, 33, 8), target), 112U + 48);
}

TEST(DeviceBytes, AnEmptyProgramHoldsNothing) {
  EXPECT_EQ(getDeviceBytes(makeProgram(0, 0, 0), Target()), 0U);
}

TEST(DeviceBytes, LoadStagingDoesNotRaiseThePeak) {
  Program program = makeProgram(45 * mib, 4608 * kib, 588 * kib);
  EXPECT_EQ(getCallStagingBytes(program), 256 * kib);
  EXPECT_EQ(getLoadStagingBytes(program), (4608 + 256) * kib);
  EXPECT_EQ(getDeviceBytes(program, Target()), 45 * mib + (4608 + 256) * kib);
}

TEST(DeviceBytes, LoadStagingIsThePeakBesideATinyArena) {
  EXPECT_EQ(getDeviceBytes(makeProgram(10 * mib, 512, 256), Target()),
            10 * mib + 256 * kib);
}

TEST(DeviceBytes, StagingIsBoundedAndNoLargerThanItsUse) {
  Program large = makeProgram(4096 * mib, 1024 * mib, 512 * mib);
  EXPECT_EQ(getLoadStagingBytes(large), 8 * mib);
  EXPECT_EQ(getCallStagingBytes(large), 8 * mib);
  Program small = makeProgram(100, 1024 * mib, 12);
  EXPECT_EQ(getLoadStagingBytes(small), 100U);
  EXPECT_EQ(getCallStagingBytes(small), 12U);
}

TEST(DeviceBytes, CountsStateButNotExternalConstants) {
  Program program = makeProgram(10 * mib, 0, 0);
  program.blocks[0].kind = BlockKind::External;
  EXPECT_EQ(getDeviceBytes(program, Target()), 0U);
  program.blocks.push_back({BlockKind::State, mib});
  program.states = {{"s", {ElementType::I8, {mib}}, 2}};
  EXPECT_EQ(getDeviceBytes(program, Target()), mib + 256 * kib);
}

TEST(DeviceBytes, DoesNotWrap) {
  EXPECT_EQ(getDeviceBytes(makeProgram(1ULL << 63, 1ULL << 63, 4), Target()),
            overflowedBytes);
}

} // namespace
} // namespace snug::format
