//===- Ordering.cpp - Order ops for the least peak ------------------------===//
// Cuts the graph into regions at its waists, where every earlier op must come
// before every later one, and gives each region the best of a few starting
// orders. Then it reorders the ops around the peak, again and again, until that
// fails or the steps run out. Invariant: the peak never rises. Weakness: in a
// region wider than a window, only the starting orders move an op far.
//===----------------------------------------------------------------------===//

#include "snug/Planner/Ordering.h"

#include "../Problem.h"
#include "StartingOrders.h"
#include "Window.h"

namespace snug::planner {

/// A step is one set of finished ops that is made or expanded.
static constexpr uint64_t stepBudget = 2'000'000;

/// The positions at which regions meet, from 0 to the number of ops. At a waist
/// every ready op directly follows every finished op that has no finished
/// successor.
static std::vector<size_t> findWaists(const OpGraph &graph) {
  std::vector<size_t> waists = {0};
  std::vector<size_t> waitsFor;
  size_t readyCount = 0, tipCount = 0, edgeCount = 0;
  for (const OpGraph::Op &op : graph.ops) {
    waitsFor.push_back(op.predecessors.size());
    readyCount += op.predecessors.empty();
  }
  std::vector<bool> isTip(graph.ops.size());
  for (uint32_t index = 0; index < graph.ops.size(); ++index) {
    --readyCount;
    for (uint32_t predecessor : graph.ops[index].predecessors) {
      if (!isTip[predecessor])
        continue;
      isTip[predecessor] = false;
      --tipCount;
      for (uint32_t successor : graph.ops[predecessor].successors)
        edgeCount -= waitsFor[successor] == 0;
    }
    isTip[index] = true;
    ++tipCount;
    for (uint32_t successor : graph.ops[index].successors) {
      if (--waitsFor[successor] != 0)
        continue;
      ++readyCount;
      for (uint32_t predecessor : graph.ops[successor].predecessors)
        edgeCount += isTip[predecessor];
    }
    if (edgeCount == tipCount * readyCount)
      waists.push_back(index + 1);
  }
  return waists;
}

/// Replaces each region of `order` that one of the starting orders does better.
static void adoptStartingOrders(const OpGraph &graph,
                                const std::vector<size_t> &waists,
                                Order &order) {
  std::vector<uint64_t> peaks(waists.size() - 1, overflowed);
  for (const Order &other : makeStartingOrders(graph)) {
    std::vector<uint64_t> during = Profile(graph, other).duringBytes;
    for (size_t region = 0; region < peaks.size(); ++region) {
      size_t begin = waists[region], end = waists[region + 1];
      uint64_t peak =
          *std::max_element(during.begin() + begin, during.begin() + end);
      if (peak >= peaks[region])
        continue;
      peaks[region] = peak;
      std::copy(other.begin() + begin, other.begin() + end,
                order.begin() + begin);
    }
  }
}

/// Lowers the first op that is at the peak. Returns false if it cannot.
static bool lowerPeak(const OpGraph &graph, const std::vector<size_t> &waists,
                      Order &order, uint64_t &steps) {
  Profile profile(graph, order);
  steps += order.size() / 4;
  auto peak = std::ranges::max_element(profile.duringBytes);
  size_t position = peak - profile.duringBytes.begin();
  auto regionEnd = std::ranges::upper_bound(waists, position);
  size_t regionBegin = *std::prev(regionEnd);
  size_t length = std::min(*regionEnd - regionBegin, Window::maxOps);

  std::vector<size_t> begins;
  for (size_t lead : {length / 2, length / 8, length * 7 / 8}) {
    size_t begin = std::clamp(position - std::min(position, lead), regionBegin,
                              *regionEnd - length);
    if (std::ranges::count(begins, begin) == 0)
      begins.push_back(begin);
  }
  for (size_t width : {8, 128, 2048}) {
    bool exhaustive = true;
    for (size_t begin : begins) {
      if (steps >= stepBudget)
        return false;
      Window::SearchResult outcome =
          Window(graph, order, profile, begin, begin + length)
              .findOrderBelow(*peak, width);
      steps += outcome.steps;
      exhaustive &= outcome.exhaustive;
      if (!outcome.order.empty()) {
        std::ranges::copy(outcome.order, order.begin() + begin);
        return true;
      }
    }
    if (exhaustive)
      break;
  }
  return false;
}

uint64_t computePeakBytes(const Graph &graph,
                          const std::vector<uint32_t> &order) {
  return Profile(OpGraph(graph), order).peakBytes;
}

std::vector<uint32_t> orderForLeastPeak(const Graph &graph) {
  Order given(graph.ops.size());
  std::iota(given.begin(), given.end(), 0U);
  // Once the total is known to fit, no later sum needs a check.
  if (given.empty() ||
      std::accumulate(graph.tensorBytes.begin(), graph.tensorBytes.end(),
                      uint64_t(0), addSaturating) == overflowed)
    return given;

  OpGraph opGraph(graph);
  std::vector<size_t> waists = findWaists(opGraph);
  Order order = given;
  adoptStartingOrders(opGraph, waists, order);
  uint64_t steps = 0;
  while (lowerPeak(opGraph, waists, order, steps))
    continue;
  return Profile(opGraph, order).peakBytes < Profile(opGraph, given).peakBytes
             ? order
             : given;
}

} // namespace snug::planner
