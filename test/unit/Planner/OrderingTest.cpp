//===- OrderingTest.cpp - Orders are valid and have the least peak --------===//

#include "snug/Planner/Ordering.h"

#include "Random.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

namespace snug::planner::test {
namespace {

using Order = std::vector<uint32_t>;

Order getGivenOrder(const Graph &graph) {
  Order order(graph.ops.size());
  std::iota(order.begin(), order.end(), 0U);
  return order;
}

bool has(const std::vector<uint32_t> &values, uint32_t value) {
  return std::ranges::count(values, value) != 0;
}

bool mustPrecede(const Graph &graph, uint32_t a, uint32_t b) {
  auto feeds = [&](uint32_t writer, uint32_t reader) {
    return std::ranges::any_of(graph.ops[writer].writes, [&](uint32_t tensor) {
      return has(graph.ops[reader].reads, tensor);
    });
  };
  return a < b && (has(graph.ops[b].after, a) || feeds(a, b) || feeds(b, a));
}

bool isValid(const Graph &graph, const Order &order) {
  Order sorted = order;
  std::ranges::sort(sorted);
  if (sorted != getGivenOrder(graph))
    return false;
  for (size_t later = 0; later < order.size(); ++later)
    for (size_t earlier = 0; earlier < later; ++earlier)
      if (mustPrecede(graph, order[later], order[earlier]))
        return false;
  return true;
}

/// The least peak over all valid ways to complete `order`.
uint64_t tryAllOrders(const Graph &graph, Order &order) {
  if (order.size() == graph.ops.size())
    return computePeakBytes(graph, order);
  uint64_t least = UINT64_MAX;
  for (uint32_t op = 0; op < graph.ops.size(); ++op) {
    bool ready = !has(order, op);
    for (uint32_t other = 0; other < op; ++other)
      ready &= has(order, other) || !mustPrecede(graph, other, op);
    if (!ready)
      continue;
    order.push_back(op);
    least = std::min(least, tryAllOrders(graph, order));
    order.pop_back();
  }
  return least;
}

uint32_t addTensor(Graph &graph, uint64_t sizeBytes) {
  graph.tensorBytes.push_back(sizeBytes);
  return graph.tensorBytes.size() - 1;
}

uint32_t addOp(Graph &graph, std::vector<uint32_t> reads, uint64_t sizeBytes) {
  uint32_t result = addTensor(graph, sizeBytes);
  graph.ops.push_back({std::move(reads), {result}});
  return result;
}

Graph makeRandomGraph(uint64_t seed, uint32_t opCount, uint32_t reach) {
  Random random(seed);
  Graph graph{{random.pick(1, 50), random.pick(1, 50)}};
  for (uint32_t index = 0; index < opCount; ++index) {
    uint32_t last = graph.tensorBytes.size() - 1;
    auto pickTensor = [&] {
      return random.pick(last - std::min(last, reach), last);
    };
    Graph::Op op;
    for (uint32_t count = random.pick(0, 3); count > 0; --count) {
      op.reads.push_back(pickTensor());
      if (random.oneIn(3))
        op.mayOverwrite.push_back(op.reads.back());
    }
    if (random.oneIn(8))
      op.writes.push_back(pickTensor());
    while (op.writes.empty() || random.oneIn(6))
      op.writes.push_back(addTensor(graph, random.pick(1, 100)));
    if (index > 0 && random.oneIn(8))
      op.after.push_back(random.pick(0, index - 1));
    if (random.oneIn(opCount))
      graph.liveAtEnd.push_back(op.writes.back());
    graph.ops.push_back(op);
  }
  return graph;
}

/// Blocks of branches that each swell to 1000 bytes and shrink to 10, with all
/// the swelling written first.
Graph makeBranchyGraph(uint32_t blockCount, uint32_t branchCount) {
  Graph graph;
  uint32_t trunk = addTensor(graph, 100);
  for (uint32_t block = 0; block < blockCount; ++block) {
    std::vector<uint32_t> branches(branchCount);
    for (uint32_t &branch : branches)
      branch = addOp(graph, {trunk}, 1000);
    for (uint32_t &branch : branches)
      branch = addOp(graph, {branch}, 10);
    trunk = addOp(graph, branches, 100);
  }
  graph.liveAtEnd = {trunk};
  return graph;
}

TEST(PeakBytes, CountsOperandsAndResultTogether) {
  Graph graph{{1, 20, 300}, {2}, {{{0}, {1}}, {{1}, {2}}}};
  EXPECT_EQ(computePeakBytes(graph, {0, 1}), 320U);
  graph.liveAtEnd.push_back(0);
  EXPECT_EQ(computePeakBytes(graph, {0, 1}), 321U);
}

TEST(PeakBytes, OnlyTheLastReaderOverwrites) {
  Graph graph{{100, 100, 1}, {1, 2}, {{{0}, {1}, {}, {0}}, {{0}, {2}}}};
  EXPECT_EQ(computePeakBytes(graph, {0, 1}), 201U);
  EXPECT_EQ(computePeakBytes(graph, {1, 0}), 101U);
  EXPECT_EQ(orderForLeastPeak(graph), (Order{1, 0}));
  graph.liveAtEnd.push_back(0);
  EXPECT_EQ(computePeakBytes(graph, {1, 0}), 201U);
}

TEST(PeakBytes, CountsATensorWithSeveralWritersOnce) {
  Graph graph{{5, 7, 100}, {2}, {{{0}, {2}}, {{1}, {2}}}};
  EXPECT_EQ(computePeakBytes(graph, {1, 0}), 112U);
}

TEST(PeakBytes, StopsAtTheLargestValue) {
  Graph graph{{1ULL << 63, 1ULL << 63}, {}, {{{0}, {1}}}};
  EXPECT_EQ(computePeakBytes(graph, {0}), UINT64_MAX);
  EXPECT_EQ(orderForLeastPeak(graph), Order{0});
}

TEST(Ordering, AcceptsAGraphWithoutOps) {
  EXPECT_EQ(orderForLeastPeak({{8}}), Order{});
  EXPECT_EQ(computePeakBytes({{8}}, {}), 8U);
}

TEST(Ordering, MatchesBruteForce) {
  for (uint64_t seed = 0; seed < 600; ++seed) {
    SCOPED_TRACE(seed);
    Graph graph = makeRandomGraph(seed, 2 + seed % 7, 4);
    Order order = orderForLeastPeak(graph), prefix;
    ASSERT_TRUE(isValid(graph, order));
    uint64_t least = tryAllOrders(graph, prefix);
    ASSERT_EQ(computePeakBytes(graph, order), least);
    if (computePeakBytes(graph, getGivenOrder(graph)) == least) {
      ASSERT_EQ(order, getGivenOrder(graph));
    }
  }
}

TEST(Ordering, ImprovesLargeGraphsReproducibly) {
  for (uint32_t reach : {4, 30, 1000}) {
    SCOPED_TRACE(reach);
    Graph graph = makeRandomGraph(reach, 1000, reach);
    Order order = orderForLeastPeak(graph);
    EXPECT_TRUE(isValid(graph, order));
    EXPECT_LT(computePeakBytes(graph, order),
              computePeakBytes(graph, getGivenOrder(graph)));
    EXPECT_EQ(order, orderForLeastPeak(graph));
  }
}

TEST(Ordering, FinishesOneBranchAtATime) {
  // The last swelling sees the trunk and the other branches' small results.
  Graph deep = makeBranchyGraph(400, 4), wide = makeBranchyGraph(3, 500);
  EXPECT_EQ(computePeakBytes(deep, orderForLeastPeak(deep)), 1130U);
  EXPECT_EQ(computePeakBytes(wide, orderForLeastPeak(wide)), 6090U);
}

} // namespace
} // namespace snug::planner::test
