//===- MinCutTest.cpp - The minimum cut against brute force ---------------===//

#include "snug/Analysis/Graph/MinCut.h"

#include <gtest/gtest.h>
#include <optional>
#include <random>

using namespace snug;

/// The cost of the nodes in `cut`, if they part the sources from the sinks.
/// Successors have higher numbers.
static std::optional<uint64_t> getCost(const std::vector<CutNode> &nodes,
                                       unsigned cut) {
  uint64_t cost = 0;
  std::vector<bool> isReached(nodes.size());
  for (unsigned node = 0; node < nodes.size(); ++node) {
    if (cut >> node & 1) {
      cost += nodes[node].cost;
    } else if (nodes[node].isSource || isReached[node]) {
      if (nodes[node].isSink)
        return std::nullopt;
      for (unsigned successor : nodes[node].successors)
        isReached[successor] = true;
    }
  }
  return cost;
}

TEST(MinCut, RandomGraphsGetTheCheapestCut) {
  constexpr unsigned size = 9;
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    std::vector<CutNode> nodes;
    for (unsigned node = 0; node < size; ++node) {
      nodes.push_back(
          {1 + random() % 6, node < 3, node > 6 || random() % 9 == 0});
      for (unsigned later = std::max(node + 1, 3U); later < size; ++later)
        if (random() % 3 == 0)
          nodes.back().successors.push_back(later);
    }
    uint64_t least = CutNode::uncuttable;
    for (unsigned cut = 0; cut < 1 << size; ++cut)
      least = std::min(least, getCost(nodes, cut).value_or(least));
    unsigned found = 0;
    for (unsigned node : findMinCut(nodes))
      found |= 1 << node;
    EXPECT_EQ(getCost(nodes, found), least) << "seed " << seed;
  }
}

TEST(MinCut, OfEqualCutsTheLastWins) {
  std::vector<CutNode> chain = {{4, true, false, {1}},
                                {CutNode::uncuttable, false, false, {2}},
                                {4, false, false, {3}},
                                {5, false, true, {}}};
  EXPECT_EQ(findMinCut(chain), std::vector<unsigned>{2});
}
