//===- LowestFirst.cpp - Fill the arena from the bottom up ----------------===//
// Keeps the skyline of the placed items. Its lowest flat stretch receives the
// preferred item whose life lies within it; if there is none, the stretch rises
// to its lower neighbour. Invariant: nothing is placed under the skyline.
// Cost: O(n) queries of a k-d tree, each O(sqrt n) at worst and about O(log n)
// when most lives are short. Weakness: a hole, once covered, is lost.
//===----------------------------------------------------------------------===//

#include "Heuristics.h"

#include <map>
#include <set>

namespace snug::planner {
namespace {

constexpr uint32_t noRank = std::numeric_limits<uint32_t>::max();

/// The unplaced items as points (first, end), each known by its rank in the
/// order of preference. The root of nodes [begin, end) is the middle one.
class WaitingItems {
public:
  WaitingItems(const Problem &problem, const std::vector<uint32_t> &order) {
    for (uint32_t rank = 0; rank < order.size(); ++rank) {
      const Item &item = problem.items[order[rank]];
      nodes.push_back({item.first, item.end, rank});
    }
    build(0, nodes.size(), /*splitsByFirst=*/true);
  }

  /// Removes the item of least rank that lives within sections [first, end).
  std::optional<uint32_t> takeWithin(uint32_t first, uint32_t end) {
    Query query{first, end};
    find(0, nodes.size(), query);
    if (query.rank == noRank)
      return std::nullopt;
    remove(0, nodes.size(), query.node);
    return query.rank;
  }

private:
  struct Node {
    uint32_t first, end, rank;
    // Over the waiting items of the subtree.
    uint32_t latestFirst = 0, earliestEnd = 0, leastRank = 0;
  };
  struct Query {
    uint32_t first, end;
    uint32_t rank = noRank;
    size_t node = 0;
  };

  void build(size_t begin, size_t end, bool splitsByFirst) {
    if (begin == end)
      return;
    size_t middle = std::midpoint(begin, end);
    std::nth_element(nodes.begin() + begin, nodes.begin() + middle,
                     nodes.begin() + end, [&](const Node &a, const Node &b) {
                       return splitsByFirst ? a.first < b.first : a.end < b.end;
                     });
    build(begin, middle, !splitsByFirst);
    build(middle + 1, end, !splitsByFirst);
    summarize(begin, end);
  }

  void summarize(size_t begin, size_t end) {
    size_t middle = std::midpoint(begin, end);
    Node &node = nodes[middle];
    node.leastRank = node.rank;
    node.latestFirst = node.rank == noRank ? 0 : node.first;
    node.earliestEnd = node.rank == noRank ? noRank : node.end;
    for (auto [from, to] : {std::pair{begin, middle}, {middle + 1, end}}) {
      if (from == to)
        continue;
      const Node &child = nodes[std::midpoint(from, to)];
      node.leastRank = std::min(node.leastRank, child.leastRank);
      node.latestFirst = std::max(node.latestFirst, child.latestFirst);
      node.earliestEnd = std::min(node.earliestEnd, child.earliestEnd);
    }
  }

  uint32_t getLeastRank(size_t begin, size_t end) const {
    return begin == end ? noRank : nodes[std::midpoint(begin, end)].leastRank;
  }

  void find(size_t begin, size_t end, Query &query) const {
    if (getLeastRank(begin, end) >= query.rank)
      return;
    size_t middle = std::midpoint(begin, end);
    const Node &node = nodes[middle];
    if (node.latestFirst < query.first || node.earliestEnd > query.end)
      return;
    if (node.rank < query.rank && query.first <= node.first &&
        node.end <= query.end) {
      query.rank = node.rank;
      query.node = middle;
    }
    if (getLeastRank(begin, middle) < getLeastRank(middle + 1, end)) {
      find(begin, middle, query);
      find(middle + 1, end, query);
    } else {
      find(middle + 1, end, query);
      find(begin, middle, query);
    }
  }

  void remove(size_t begin, size_t end, size_t node) {
    size_t middle = std::midpoint(begin, end);
    if (node < middle)
      remove(begin, middle, node);
    else if (node > middle)
      remove(middle + 1, end, node);
    else
      nodes[node].rank = noRank;
    summarize(begin, end);
  }

  std::vector<Node> nodes;
};

/// Flat stretches of sections; neighbours differ in height.
class Skyline {
public:
  struct Stretch {
    uint32_t first, end;
    uint64_t height;
  };

  explicit Skyline(uint32_t sectionCount) : sectionCount(sectionCount) {
    insert(0, 0);
  }

  Stretch getLowest() const {
    auto [height, first] = *byHeight.begin();
    auto next = heights.upper_bound(first);
    return {first, next == heights.end() ? sectionCount : next->first, height};
  }

  uint64_t getLowerNeighbour(const Stretch &stretch) const {
    auto at = heights.find(stretch.first);
    uint64_t left = at == heights.begin() ? overflowed : std::prev(at)->second;
    return stretch.end == sectionCount ? left
                                       : std::min(left, std::next(at)->second);
  }

  /// Lifts `part`, which lies within `stretch`, to its own height.
  void raise(const Stretch &stretch, const Stretch &part) {
    if (part.end < stretch.end)
      insert(part.end, stretch.height);
    else if (auto next = heights.find(part.end);
             next != heights.end() && next->second == part.height)
      erase(part.end);
    if (part.first == stretch.first)
      erase(part.first);
    auto after = heights.upper_bound(part.first);
    if (after == heights.begin() || std::prev(after)->second != part.height)
      insert(part.first, part.height);
  }

private:
  void insert(uint32_t first, uint64_t height) {
    heights.emplace(first, height);
    byHeight.emplace(height, first);
  }

  void erase(uint32_t first) {
    byHeight.erase({heights.extract(first).mapped(), first});
  }

  uint32_t sectionCount;
  std::map<uint32_t, uint64_t> heights;
  std::set<std::pair<uint64_t, uint32_t>> byHeight;
};

} // namespace

Placement placeLowestFirst(const Problem &problem,
                           const std::vector<uint32_t> &order, Cutoff cutoff) {
  WaitingItems waiting(problem, order);
  Skyline skyline(problem.sectionCount);
  std::vector<uint64_t> offsets(order.size());
  for (size_t placed = 0; placed < order.size();) {
    Skyline::Stretch lowest = skyline.getLowest();
    std::optional<uint32_t> rank = waiting.takeWithin(lowest.first, lowest.end);
    if (!rank) {
      skyline.raise(lowest, {lowest.first, lowest.end,
                             skyline.getLowerNeighbour(lowest)});
      continue;
    }
    const Item &item = problem.items[order[*rank]];
    uint64_t offset = alignUp(lowest.height, item.alignment);
    uint64_t top = addSaturating(offset, item.size);
    if (top >= cutoff.height)
      return {};
    offsets[order[*rank]] = offset;
    skyline.raise(lowest, {item.first, item.end, top});
    ++placed;
  }
  return makePlacement(problem, std::move(offsets));
}

} // namespace snug::planner
