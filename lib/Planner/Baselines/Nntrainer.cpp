//===- Nntrainer.cpp - The optimized planners of nntrainer ----------------===//
// Version 1 keeps a stack of requests. A new one replaces the topmost expired
// request of exactly its size, or else goes on top. Version 3 is first fit in
// the same order. Cost: O(n log n).
//===----------------------------------------------------------------------===//

#include "Baselines.h"

#include <set>
#include <tuple>

namespace snug::planner {

static Placement placeOnStack(const std::vector<Item> &items,
                              const std::vector<uint32_t> &order) {
  Placement placement{std::vector<uint64_t>(items.size()), 0};
  std::vector<uint32_t> stack;
  // Positions in the stack: live ones by their end, expired ones by size.
  std::set<std::pair<int64_t, size_t>> live;
  std::set<std::pair<uint64_t, size_t>> expired;
  for (uint32_t index : order) {
    const Item &item = items[index];
    while (!live.empty() && live.begin()->first <= item.lower) {
      size_t position = live.extract(live.begin()).value().second;
      expired.emplace(items[stack[position]].size, position);
    }
    while (!stack.empty() &&
           expired.erase({items[stack.back()].size, stack.size() - 1}))
      stack.pop_back();

    size_t position = stack.size();
    uint64_t &offset = placement.offsets[index];
    auto above = expired.upper_bound({item.size, position});
    if (above != expired.begin() && std::prev(above)->first == item.size) {
      position = expired.extract(std::prev(above)).value().second;
      offset = placement.offsets[stack[position]];
      stack[position] = index;
    } else {
      if (!stack.empty())
        offset = addSaturating(placement.offsets[stack.back()],
                               items[stack.back()].size);
      stack.push_back(index);
    }
    live.emplace(item.upper, position);
    placement.height =
        std::max(placement.height, addSaturating(offset, item.size));
  }
  return placement;
}

Placement placeAsNntrainer(const Problem &problem, bool fillsGaps,
                           Cutoff cutoff) {
  const std::vector<Item> &items = problem.items;
  std::vector<uint32_t> order =
      sortPositions(items.size(), [&](uint32_t index) {
        const Item &item = items[index];
        return std::tuple(item.lower, item.upper, item.buffer);
      });
  return fillsGaps ? placeFirstFit(problem, order, cutoff)
                   : liftToAlignment(problem, placeOnStack(items, order));
}

} // namespace snug::planner
