//===- PlannerTest.cpp - What every method promises -----------------------===//

#include "Cases.h"
#include "snug/Planner/Segments.h"

#include <algorithm>

namespace snug::planner::test {
namespace {

using Offsets = std::vector<uint64_t>;

std::string getFailure(const std::vector<Buffer> &buffers,
                       const Options &options = {}) {
  Result<Plan> result = plan(buffers, options);
  return result.ok() ? "" : result.error().message;
}

TEST(Planner, NamesRoundTrip) {
  for (Method method : allMethods)
    EXPECT_EQ(parseMethod(getMethodName(method)), method);
  EXPECT_EQ(parseMethod("executorch"), Method::ExecuTorch);
  EXPECT_EQ(parseMethod("fastest"), std::nullopt);
}

TEST(Planner, NeedsNoArenaForNoBytes) {
  for (Method method : allMethods) {
    EXPECT_TRUE(planAndCheck({}, {method}).optimal);
    EXPECT_EQ(planAndCheck({{0, 5, 0}}, {method}).arenaBytes, 0U);
  }
}

TEST(Planner, KeepsEachBufferInOneSegment) {
  constexpr uint64_t segmentBytes = 100;
  Random random(1);
  for (int round = 0; round < 50; ++round) {
    std::vector<Buffer> buffers;
    for (int count = 0; count < 20; ++count) {
      int64_t lower = random.pick(0, 9);
      buffers.push_back({lower, lower + random.pick(1, 4),
                         random.pick(1, segmentBytes),
                         1U << random.pick(0, 2)});
    }
    Plan cut = fitSegments(buffers, planAndCheck(buffers, {Method::Greedy}),
                           segmentBytes);
    for (size_t a = 0; a < buffers.size(); ++a) {
      uint64_t begin = cut.offsets[a], end = begin + buffers[a].sizeBytes;
      EXPECT_EQ(begin / segmentBytes, (end - 1) / segmentBytes);
      EXPECT_EQ(begin % buffers[a].alignmentBytes, 0U);
      EXPECT_LE(end, cut.arenaBytes);
      for (size_t b = 0; b < a; ++b)
        EXPECT_FALSE(liveTogether(buffers[a], buffers[b]) &&
                     cut.offsets[b] < end &&
                     begin < cut.offsets[b] + buffers[b].sizeBytes);
    }
  }
}

TEST(Planner, ExcludesTheUpperEndOfALife) {
  EXPECT_EQ(planAndCheck({{0, 3, 8}, {3, 9, 8}}).arenaBytes, 8U);
  EXPECT_EQ(planAndCheck({{0, 4, 8}, {3, 9, 8}}).arenaBytes, 16U);
}

TEST(Planner, KeepsABufferThatIsNeverLiveInsideTheArena) {
  EXPECT_EQ(planAndCheck({{0, 4, 8}, {2, 2, 20}}).arenaBytes, 20U);
}

TEST(Planner, AcceptsTheWholeRangeOfSteps) {
  for (Method method : allMethods)
    EXPECT_EQ(planAndCheck({{INT64_MIN, INT64_MAX, 16}, {-1, 0, 16}}, {method})
                  .arenaBytes,
              32U);
}

TEST(Planner, RefusesMalformedBuffers) {
  EXPECT_EQ(getFailure({{0, 1, 1}, {2, 1, 1}}),
            "buffer 1 ends before it starts");
  EXPECT_EQ(getFailure({{0, 1, 1, 0}}), "buffer 0 has alignment 0");
  EXPECT_EQ(getFailure({{0, 1, 1, 1, 1}}),
            "buffer 0 overwrites a buffer that does not exist");
}

TEST(Planner, ReportsOverflow) {
  constexpr uint64_t half = uint64_t(1) << 63;
  EXPECT_FALSE(computeLowerBound({{0, 2, half}, {1, 3, half}}).ok());
  std::vector<Buffer> inTurn = {{0, 1, half}, {1, 2, half}, {2, 3, half}};
  std::vector<Buffer> aligned(3, {0, 1, 1, half});
  for (Method method : allMethods) {
    EXPECT_EQ(getFailure(aligned, {method}), "the arena overflows 64 bits");
    if (method == Method::None) {
      EXPECT_EQ(getFailure(inTurn, {method}), "the arena overflows 64 bits");
    } else {
      EXPECT_EQ(planAndCheck(inTurn, {method}).arenaBytes, half);
    }
  }
}

TEST(Planner, IsValidOrFailsNearTheLargestSizes) {
  uint32_t plannedCount = 0;
  for (uint64_t seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    std::vector<Buffer> buffers = makeRandomBuffers(random, 7, 6, 255);
    for (Buffer &buffer : buffers) {
      buffer.sizeBytes = (buffer.sizeBytes << (49 + seed % 8)) + seed % 3;
      if (random.oneIn(8))
        buffer.alignmentBytes = uint64_t(1) << random.pick(50, 63);
    }
    for (Method method : allMethods) {
      std::string failure = getFailure(buffers, {method});
      if (failure.empty()) {
        planAndCheck(buffers, {method});
        ++plannedCount;
      } else {
        EXPECT_NE(failure.find("overflow"), std::string::npos);
      }
    }
  }
  EXPECT_GT(plannedCount, 1000U);
}

TEST(Planner, BoundIsTheMostBytesLiveAtOnce) {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    Random random(seed);
    std::vector<Buffer> buffers = makeRandomBuffers(random, 30, 20, 100);
    std::erase_if(buffers, [](const Buffer &b) { return b.lower == b.upper; });
    std::vector<uint64_t> loads(20);
    for (const Buffer &buffer : buffers)
      for (int64_t step = buffer.lower; step < buffer.upper; ++step)
        loads[step] += buffer.sizeBytes;
    EXPECT_EQ(*computeLowerBound(buffers), std::ranges::max(loads)) << seed;
  }
}

TEST(Planner, EveryMethodIsValidAndNoneBeatsBest) {
  for (uint64_t seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    std::vector<Buffer> buffers =
        makeRandomBuffers(random, random.pick(1, 60), 25, seed % 2 ? 4 : 300);
    for (uint32_t index = 0; index < buffers.size(); ++index) {
      if (seed % 3 == 0)
        buffers[index].alignmentBytes = random.pick(1, 24);
      if (index > 0 && buffers[index - 1].lower <= buffers[index].lower)
        buffers[index].mayOverwrite = index - 1;
    }
    uint64_t best = planAndCheck(buffers, {.effort = 0}).arenaBytes;
    for (Method method : allMethods) {
      EXPECT_LE(best, planAndCheck(buffers, {method, 0}).arenaBytes);
      EXPECT_LE(best,
                planAndCheck(buffers, {method, 0, 16, false, true}).arenaBytes);
    }
  }
}

TEST(Planner, JoinsAChainOfInPlacePairs) {
  std::vector<Buffer> chain = {{0, 2, 64}, {1, 3, 64, 1, 0}, {2, 4, 64, 1, 1}};
  for (Method method : allMethods) {
    Plan plan = planAndCheck(chain, {method});
    EXPECT_EQ(plan.lowerBoundBytes, 64U);
    EXPECT_EQ(plan.arenaBytes, method == Method::None ? 192U : 64U);
  }
}

TEST(Planner, KeepsApartAPairThatCannotShare) {
  // Still read later; of another size; claimed twice; claiming each other.
  EXPECT_EQ(planAndCheck({{0, 3, 8}, {1, 3, 8, 1, 0}}).arenaBytes, 16U);
  EXPECT_EQ(planAndCheck({{0, 2, 8}, {1, 3, 4, 1, 0}}).arenaBytes, 12U);
  EXPECT_EQ(
      planAndCheck({{0, 2, 8}, {1, 2, 8, 1, 0}, {1, 3, 8, 1, 0}}).arenaBytes,
      16U);
  EXPECT_EQ(planAndCheck({{0, 1, 8, 1, 1}, {0, 1, 8, 1, 0}}).offsets,
            (Offsets{0, 0}));
}

} // namespace
} // namespace snug::planner::test
