//===- ScriptTest.cpp - How work is cut into submissions ------------------===//

#include "Script.h"

#include "Programs.h"

#include <gtest/gtest.h>
#include <set>

namespace snug::runtime {
namespace {

constexpr uint64_t maxWork = uint64_t{1} << 31;

format::Dispatch makeMatmul(uint64_t side) {
  format::Range matrix{test::Arena, 0, side * side * sizeof(float)};
  auto tileCount = static_cast<uint32_t>(side / 64);
  return {0, {tileCount, tileCount, 1}, {matrix, matrix, matrix}};
}

/// The work of each submission.
std::vector<uint64_t> cut(const std::vector<format::Command> &commands) {
  Script script =
      writeScript(test::Draft(0).program, {.commands = commands}, {maxWork});
  std::vector<uint64_t> works;
  for (const Submission &submission : script.submissions) {
    uint64_t &work = works.emplace_back();
    for (const Action &each : submission)
      if (const auto *launch = std::get_if<action::Launch>(&each))
        work += launch->piece.work;
  }
  return works;
}

TEST(Script, BoundsEachSubmissionOfLongAndOfHugeWork) {
  using Works = std::vector<uint64_t>;
  using Commands = std::vector<format::Command>;
  EXPECT_EQ(cut(Commands(200, makeMatmul(2048))), Works(800, maxWork));
  EXPECT_EQ(cut({makeMatmul(8192)}), Works(256, maxWork));
  EXPECT_EQ(cut(Commands(32, makeMatmul(512))), Works(2, maxWork));
  EXPECT_EQ(cut(Commands(1025, makeMatmul(64))).size(), 2U);
  EXPECT_EQ(cut({format::Repeat{33, 1}, makeMatmul(512)}),
            (Works{maxWork, maxWork / 16}));
}

TEST(Script, DoesNotGrowWithTrips) {
  auto countActions = [](uint64_t trips) {
    format::Program program = test::makeRepeat(trips, trips).program;
    Script script = writeScript(program, program.entries[0], {maxWork});
    size_t total = script.instructions.size();
    for (const Submission &submission : script.submissions)
      total += submission.size();
    return total;
  };
  EXPECT_EQ(countActions(uint64_t{1} << 62), countActions(1024));
}

TEST(SplitDispatch, CoversEachWorkgroupOnceWithinTheBound) {
  format::Program program = test::Draft(0).program;
  format::Dispatch dispatch{0, {5, 3, 4}, {{0, 0, 4}}, 0, "", 600};
  for (uint64_t bound = 1; bound <= 600; ++bound) {
    std::multiset<std::array<uint32_t, 3>> groups;
    for (auto [first, count, work] : splitDispatch(program, dispatch, bound)) {
      uint32_t groupCount = count[0] * count[1] * count[2];
      EXPECT_LE(10 * groupCount, std::max<uint64_t>(bound, 10));
      for (uint32_t index = 0; index < groupCount; ++index)
        groups.insert({first[0] + index % count[0],
                       first[1] + index / count[0] % count[1],
                       first[2] + index / count[0] / count[1]});
    }
    ASSERT_EQ(groups.size(), 60U);
    for (uint32_t index = 0; index < 60; ++index)
      ASSERT_TRUE(groups.contains({index % 5, index / 5 % 3, index / 15}))
          << bound;
  }
}

TEST(SplitDispatch, StaysSmallAndSparesAKernelThatCouldTell) {
  format::Program program = test::Draft(0).program;
  format::Dispatch dispatch{0,    {65535, 65535, 65535}, {{0, 0, 4}}, 0, "",
                            ~0ULL};
  EXPECT_LE(splitDispatch(program, dispatch, 1).size(), 8192U);
  program.kernels[0] = test::makeKernelThatCountsWorkgroups();
  EXPECT_EQ(splitDispatch(program, dispatch, 1).size(), 1U);
}

} // namespace
} // namespace snug::runtime
