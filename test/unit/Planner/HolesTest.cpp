//===- HolesTest.cpp - Buffers that are dead for a while ------------------===//

#include "snug/Planner/Holes.h"
#include "Cases.h"

#include <gtest/gtest.h>

namespace snug::planner::test {

TEST(Holes, OnlyBestFillsThem) {
  std::vector<IntermittentBuffer> buffers = {{{{0, 1, 8}, {2, 3, 8}}},
                                             {{{1, 2, 8}}}};
  Result<Plan> best = planWithHoles(buffers, {});
  EXPECT_EQ(best->arenaBytes, 8U);
  EXPECT_TRUE(best->optimal);
  Result<Plan> greedy = planWithHoles(buffers, {Method::Greedy});
  EXPECT_EQ(greedy->arenaBytes, 16U);
  EXPECT_EQ(greedy->lowerBoundBytes, 8U);
  EXPECT_FALSE(greedy->optimal);
}

TEST(Holes, RandomLivesNeverOverlap) {
  for (uint64_t seed = 0; seed < 30; ++seed) {
    Random random(seed);
    std::vector<IntermittentBuffer> buffers(random.pick(2, 12));
    for (IntermittentBuffer &buffer : buffers) {
      Buffer life = {0, 0, random.pick(1, 40), 1U << random.pick(0, 3)};
      for (uint32_t count = random.pick(1, 3); count > 0; --count) {
        life.lower = life.upper + random.pick(1, 12);
        life.upper = life.lower + random.pick(1, 4);
        buffer.lives.push_back(life);
      }
    }
    Result<Plan> plan = planWithHoles(buffers, {.effort = seed % 5 == 0});
    std::vector<std::pair<Buffer, uint64_t>> placed;
    for (size_t index = 0; index < buffers.size(); ++index) {
      uint64_t offset = plan->offsets[index];
      for (const Buffer &life : buffers[index].lives) {
        EXPECT_EQ(offset % life.alignmentBytes, 0U);
        EXPECT_LE(offset + life.sizeBytes, plan->arenaBytes);
        for (const auto &[other, at] : placed)
          EXPECT_FALSE(liveTogether(life, other) &&
                       offset < at + other.sizeBytes &&
                       at < offset + life.sizeBytes)
              << "seed " << seed;
        placed.emplace_back(life, offset);
      }
    }
  }
}

} // namespace snug::planner::test
