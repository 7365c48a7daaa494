//===- SearchTest.cpp - `best` finds the least arena, and knows it --------===//

#include "Cases.h"
#include "Search/Portfolio.h"

#include <algorithm>

namespace snug::planner::test {
namespace {

/// Tries every aligned offset for each buffer after those in `offsets`.
bool fitsByBruteForce(const std::vector<Buffer> &buffers, uint64_t capacity,
                      std::vector<uint64_t> &offsets) {
  if (offsets.size() == buffers.size())
    return true;
  const Buffer &buffer = buffers[offsets.size()];
  for (uint64_t offset = 0; offset + buffer.sizeBytes <= capacity;
       offset += buffer.alignmentBytes) {
    bool isFree = true;
    for (size_t other = 0; other < offsets.size() && isFree; ++other)
      isFree = !liveTogether(buffer, buffers[other]) ||
               offset + buffer.sizeBytes <= offsets[other] ||
               offsets[other] + buffers[other].sizeBytes <= offset;
    if (!isFree)
      continue;
    offsets.push_back(offset);
    if (fitsByBruteForce(buffers, capacity, offsets))
      return true;
    offsets.pop_back();
  }
  return false;
}

uint64_t findLeastByBruteForce(const std::vector<Buffer> &buffers) {
  std::vector<uint64_t> offsets;
  uint64_t capacity = *computeLowerBound(buffers);
  while (!fitsByBruteForce(buffers, capacity, offsets))
    ++capacity;
  return capacity;
}

/// Keeps every step almost full, which often puts the bound out of reach.
std::vector<Buffer> makeTightCase(Random &random, bool isAligned) {
  std::vector<Buffer> buffers;
  int64_t stepCount = random.pick(3, isAligned ? 5 : 9);
  uint32_t height = random.pick(4, 8);
  for (int64_t step = 0; step < stepCount; ++step) {
    uint32_t room = height - random.oneIn(8);
    for (const Buffer &buffer : buffers)
      if (buffer.upper > step)
        room -= std::min<uint32_t>(room, buffer.sizeBytes);
    for (; room > 0; room -= buffers.back().sizeBytes)
      buffers.push_back({step, step + random.pick(1, 3),
                         std::min(room, random.pick(1, 5)),
                         isAligned ? random.pick(1, 3) : 1});
  }
  return buffers;
}

TEST(Search, MatchesBruteForce) {
  for (bool isAligned : {false, true}) {
    uint32_t aboveBoundCount = 0;
    for (uint64_t seed = 0; seed < (isAligned ? 1500 : 15000); ++seed) {
      Random random(seed);
      std::vector<Buffer> buffers = makeTightCase(random, isAligned);
      Plan plan = planAndCheck(buffers);
      // Padding prunes badly, so with alignment a proof may be out of reach.
      ASSERT_TRUE(plan.optimal || isAligned) << seed;
      if (plan.arenaBytes == plan.lowerBoundBytes)
        continue;
      ++aboveBoundCount;
      ASSERT_EQ(plan.arenaBytes, findLeastByBruteForce(buffers)) << seed;
    }
    EXPECT_GT(aboveBoundCount, 10U);
  }
}

// Heuristics settle most small cases, so this asks the search directly.
TEST(Search, NoStrategyCallsAPossibleCapacityImpossible) {
  RandomSource dice;
  for (uint64_t seed = 0; seed < 3000; ++seed) {
    Random random(seed);
    std::vector<Buffer> buffers = seed % 3 == 2
                                      ? makeRandomBuffers(random, 14, 10, 6)
                                      : makeTightCase(random, seed % 3 == 1);
    Plan plan = planAndCheck(buffers);
    Problem problem = makeProblem(buffers);
    Portfolio portfolio(problem);
    uint64_t steps = 0;
    for (uint64_t round = 1; round <= 8; ++round) {
      Verdict verdict =
          portfolio.search(plan.arenaBytes, round, UINT64_MAX, dice, steps);
      ASSERT_FALSE(verdict.impossible) << seed;
      ASSERT_TRUE(!verdict.placement ||
                  verdict.placement->height <= plan.arenaBytes);
    }
  }
}

TEST(Search, RoundsSizesToACommonAlignment) {
  Plan plan = planAndCheck({{0, 2, 100, 64}, {1, 3, 100, 64}, {0, 3, 36, 64}});
  EXPECT_EQ(plan.lowerBoundBytes, 236U);
  EXPECT_EQ(plan.arenaBytes, 292U);
  EXPECT_TRUE(plan.optimal);
}

TEST(Search, LeavesThePaddingOfTheTopBufferOut) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    Random random(seed);
    std::vector<Buffer> buffers = makeRandomBuffers(random, 6, 6, 9);
    std::erase_if(buffers, [](const Buffer &b) { return b.sizeBytes == 0; });
    for (Buffer &buffer : buffers)
      buffer.alignmentBytes = seed % 2 ? 4 : 2 * random.pick(1, 3);
    Plan plan = planAndCheck(buffers);
    EXPECT_EQ(plan.arenaBytes, findLeastByBruteForce(buffers)) << seed;
    EXPECT_TRUE(plan.optimal) << seed;
  }
}

TEST(Search, PacksNetworksAtTheBound) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    Random random(seed);
    Plan plan = planAndCheck(makeNetwork(random, seed < 297 ? 60 : 3000));
    EXPECT_EQ(plan.arenaBytes, plan.lowerBoundBytes) << seed;
  }
}

TEST(Search, PacksALongTraceWithACacheNearTheBound) {
  Random random(3);
  std::vector<Buffer> buffers = makeNetwork(random, 100'000);
  for (size_t index = 0; index < buffers.size(); index += 5)
    buffers[index].upper = 100'000;
  Result<Plan> result = plan(buffers);
  ASSERT_TRUE(result.ok());
  EXPECT_LE(result->arenaBytes, result->lowerBoundBytes * 101 / 100);
}

TEST(Search, FindsPlantedPackings) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    Random random(seed);
    Plan plan =
        planAndCheck(makePerfectPacking(random, seed < 50 ? 60 : 120, 1 << 20));
    EXPECT_EQ(plan.arenaBytes, 1U << 20) << seed;
  }
}

TEST(Search, IsOffAtEffortZero) {
  Random random(1);
  std::vector<Buffer> buffers = makePerfectPacking(random, 120, 1 << 20);
  Plan plan = planAndCheck(buffers, {.effort = 0});
  EXPECT_GT(plan.arenaBytes, 1U << 20);
  EXPECT_FALSE(plan.optimal);
}

TEST(Search, StopsWithoutAClaimWhenTheStepsRunOut) {
  Random random(1);
  std::vector<Buffer> buffers = makePerfectPacking(random, 60, 1 << 20);
  for (Buffer &buffer : buffers)
    buffer.alignmentBytes = random.pick(1, 5000);
  Plan plan = planAndCheck(buffers);
  EXPECT_FALSE(plan.optimal);
  EXPECT_LT(plan.arenaBytes, planAndCheck(buffers, {.effort = 0}).arenaBytes);
  EXPECT_EQ(plan.offsets, planAndCheck(buffers).offsets);
}

TEST(Search, IgnoresTheOrderOfRows) {
  Random random(2);
  std::vector<Buffer> buffers = makePerfectPacking(random, 100, 1 << 20);
  auto getSortedOffsets = [&] {
    std::vector<uint64_t> offsets = planAndCheck(buffers).offsets;
    std::ranges::sort(offsets);
    return offsets;
  };
  std::vector<uint64_t> before = getSortedOffsets();
  shuffle(buffers, random);
  EXPECT_EQ(getSortedOffsets(), before);
}

} // namespace
} // namespace snug::planner::test
