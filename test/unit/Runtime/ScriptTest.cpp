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

TEST(Script, CountsTheBytesOfACopyButNotTheTableOfAGather) {
  format::Range large{test::Arena, 0, 64 << 20}, small{test::Arena, 0, 1024};
  format::Dispatch copy{0, {64, 1, 1}, {large, large}, 0, "", 16 << 20};
  EXPECT_EQ(cut(std::vector<format::Command>(8, copy)).size(), 4U);
  format::Dispatch gather{0, {4, 1, 1}, {large, small}, 0, "", 256};
  EXPECT_EQ(cut(std::vector<format::Command>(100, gather)).size(), 1U);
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

TEST(Script, UploadsBesideTheDispatchesThatShareNoBytesWithThem) {
  auto slot = [](uint64_t index) {
    return format::Range{test::Arena, 256 * index, 256};
  };
  auto upload = [&](uint64_t index) {
    return format::Upload{0, 0, slot(index).offsetBytes, 256};
  };
  auto use = [&](uint64_t index) {
    return test::makeDispatch(test::Add, 0, slot(2), slot(index), slot(2));
  };
  Script script = writeScript(
      test::Draft(0).program,
      {.commands = {upload(0), upload(1), use(0), upload(0), use(1), use(0)}},
      {maxWork});
  // Uploads by their commands; a submission is in brackets.
  std::string order;
  size_t end = 0;
  for (size_t next = 0; next < script.instructions.size();) {
    const Instruction &instruction = script.instructions[next++];
    if (instruction.op == Instruction::Upload)
      order += std::to_string(instruction.operand);
    if (instruction.op == Instruction::Submit) {
      order += "[";
      end = instruction.target;
    }
    order += next == end ? "]" : "";
  }
  EXPECT_EQ(order, "0[1][3][]");
}

TEST(SplitDispatch, CoversEachWorkgroupOnceWithinTheBound) {
  format::Program program = test::Draft(0).program;
  format::Dispatch dispatch{0, {5, 3, 4}, {{0, 0, 4}}};
  for (uint64_t bound = 1; bound <= 600; ++bound) {
    std::multiset<std::array<uint32_t, 3>> groups;
    for (auto [first, count, work] :
         splitDispatch(program, dispatch, 600, bound)) {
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
  format::Dispatch dispatch{0, {65535, 65535, 65535}, {{0, 0, 4}}};
  EXPECT_LE(splitDispatch(program, dispatch, ~0ULL, 1).size(), 8192U);
  program.kernels[0] = test::makeKernelThatCountsWorkgroups();
  EXPECT_EQ(splitDispatch(program, dispatch, ~0ULL, 1).size(), 1U);
}

} // namespace
} // namespace snug::runtime
