//===- BaselinesTest.cpp - The baselines behave as their originals --------===//

#include "Cases.h"

#include <algorithm>

namespace snug::planner::test {
namespace {

using Offsets = std::vector<uint64_t>;

/// Op k writes tensor k and reads tensor k - 1. The figures expected for this
/// chain come from the upstream planners.
const std::vector<Buffer> chain = {{0, 2, 512}, {1, 3, 16},  {2, 4, 128},
                                   {3, 5, 512}, {4, 6, 128}, {5, 7, 64},
                                   {6, 7, 256}};

std::vector<size_t> numberBlocks(const Offsets &offsets) {
  Offsets seen;
  std::vector<size_t> ids;
  for (uint64_t offset : offsets) {
    ids.push_back(std::ranges::find(seen, offset) - seen.begin());
    if (ids.back() == seen.size())
      seen.push_back(offset);
  }
  return ids;
}

TEST(Baselines, NoReuseAddsAllSizes) {
  Plan plan = planAndCheck(chain, {Method::None});
  EXPECT_EQ(plan.arenaBytes, 1616U);
  EXPECT_EQ(plan.lowerBoundBytes, 640U);
  EXPECT_FALSE(plan.optimal);
}

TEST(Baselines, GreedyTakesTheSmallestGap) {
  // In step 1 the last buffer finds gaps of 50 at 0 and of 30 at 90.
  Plan plan =
      planAndCheck({{0, 1, 50}, {0, 2, 40}, {0, 1, 30}, {0, 2, 20}, {1, 2, 10}},
                   {Method::Greedy});
  EXPECT_EQ(plan.offsets, (Offsets{0, 50, 90, 120, 90}));
}

TEST(Baselines, NnvmMatchesUpstreamInEachRange) {
  for (auto [range, bytes] : {std::pair<uint32_t, uint64_t>{0, 1616},
                              {1, 976},
                              {2, 720},
                              {4, 1088},
                              {8, 1040},
                              {16, 1040}})
    EXPECT_EQ(planAndCheck(chain, {.method = Method::Nnvm, .nnvmRange = range})
                  .arenaBytes,
              bytes);
  EXPECT_EQ(numberBlocks(
                planAndCheck(chain, {.method = Method::Nnvm, .nnvmRange = 16})
                    .offsets),
            (std::vector<size_t>{0, 1, 0, 2, 0, 2, 0}));
}

TEST(Baselines, NnvmSweepMatchesUpstream) {
  Plan plan = planAndCheck(chain, {Method::Nnvm});
  EXPECT_EQ(plan.arenaBytes, 720U);
  EXPECT_EQ(numberBlocks(plan.offsets),
            (std::vector<size_t>{0, 1, 2, 0, 2, 3, 0}));
}

TEST(Baselines, NnvmPoolNeverGrowsABlock) {
  std::vector<Buffer> small = {{0, 1, 100}, {0, 1, 10}};
  std::vector<Buffer> large = {{0, 1, 200}, {0, 1, 20}};
  EXPECT_EQ(*computeNnvmPoolBytes({large, small}), 220U);
  EXPECT_EQ(*computeNnvmPoolBytes({small, large}), 310U);
}

TEST(Baselines, ExecuTorchMatchesUpstream) {
  Plan plan = planAndCheck(chain, {Method::ExecuTorch});
  EXPECT_EQ(plan.arenaBytes, 656U);
  EXPECT_EQ(plan.offsets, (Offsets{0, 640, 512, 0, 512, 256, 0}));
  plan = planAndCheck(
      chain, {.method = Method::ExecuTorch, .executorchSubAllocates = false});
  EXPECT_EQ(plan.arenaBytes, 704U);
  EXPECT_EQ(plan.offsets, (Offsets{0, 640, 512, 0, 512, 640, 0}));
}

TEST(Baselines, NntrainerMatchesUpstream) {
  Plan plan = planAndCheck(chain, {Method::Nntrainer});
  EXPECT_EQ(plan.arenaBytes, 960U);
  EXPECT_EQ(plan.offsets, (Offsets{0, 512, 528, 0, 512, 640, 704}));
  plan = planAndCheck(
      chain, {.method = Method::Nntrainer, .nntrainerFillsGaps = true});
  EXPECT_EQ(plan.arenaBytes, 640U);
  EXPECT_EQ(plan.offsets, (Offsets{0, 512, 0, 128, 0, 128, 192}));
}

// The library finds places through indexes. These two look at everything.

Offsets placeAsExecuTorchSlowly(const std::vector<Buffer> &buffers) {
  struct Object {
    uint64_t start, size;
    std::vector<size_t> members;
  };
  std::vector<Object> objects;
  Offsets offsets(buffers.size());
  std::vector<std::pair<uint64_t, size_t>> order;
  order.reserve(buffers.size());
  for (size_t index = 0; index < buffers.size(); ++index)
    order.emplace_back(buffers[index].sizeBytes, index);
  std::sort(order.rbegin(), order.rend());
  uint64_t total = 0;
  for (auto [size, index] : order) {
    auto findTop = [&](const Object &object) {
      uint64_t top = object.start;
      for (size_t member : object.members)
        if (liveTogether(buffers[member], buffers[index]))
          top = std::max(top, offsets[member] + buffers[member].sizeBytes);
      return top;
    };
    auto home = std::ranges::find_if(
        objects, [&](const Object &o) { return findTop(o) == o.start; });
    if (home == objects.end())
      home = std::ranges::find_if(objects, [&](const Object &o) {
        return findTop(o) + size <= o.start + o.size;
      });
    if (home == objects.end()) {
      home = objects.insert(home, {total, size});
      total += size;
    }
    offsets[index] = findTop(*home);
    home->members.push_back(index);
  }
  return offsets;
}

Offsets placeAsNntrainerSlowly(const std::vector<Buffer> &buffers) {
  Offsets offsets;
  std::vector<size_t> stack;
  for (const Buffer &buffer : buffers) {
    while (!stack.empty() && buffers[stack.back()].upper <= buffer.lower)
      stack.pop_back();
    auto same = std::find_if(stack.rbegin(), stack.rend(), [&](size_t other) {
      return buffers[other].upper <= buffer.lower &&
             buffers[other].sizeBytes == buffer.sizeBytes;
    });
    if (same != stack.rend()) {
      offsets.push_back(offsets[*same]);
      *same = offsets.size() - 1;
      continue;
    }
    offsets.push_back(stack.empty() ? 0
                                    : offsets[stack.back()] +
                                          buffers[stack.back()].sizeBytes);
    stack.push_back(offsets.size() - 1);
  }
  return offsets;
}

TEST(Baselines, AgreeWithDirectVersionsOfTheirRules) {
  for (uint64_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    std::vector<Buffer> buffers = makeNetwork(random, 50);
    for (Buffer &buffer : buffers)
      buffer.sizeBytes = 256 * uint64_t(random.pick(1, 12));
    EXPECT_EQ(planAndCheck(buffers, {Method::ExecuTorch}).offsets,
              placeAsExecuTorchSlowly(buffers));
    EXPECT_EQ(planAndCheck(buffers, {Method::Nntrainer}).offsets,
              placeAsNntrainerSlowly(buffers));
  }
}

} // namespace
} // namespace snug::planner::test
