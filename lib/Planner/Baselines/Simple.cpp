//===- Simple.cpp - No reuse, and greedy by size --------------------------===//

#include "Baselines.h"

#include <tuple>

namespace snug::planner {

Placement placeWithoutReuse(const Problem &problem) {
  const std::vector<Item> &items = problem.items;
  std::vector<uint64_t> offsets(items.size());
  uint64_t top = 0;
  for (uint32_t index : sortPositions(
           items.size(), [&](uint32_t index) { return items[index].buffer; })) {
    offsets[index] = alignUp(top, items[index].alignment);
    top = addSaturating(offsets[index], items[index].size);
  }
  return {std::move(offsets), top};
}

Placement placeGreedily(const Problem &problem, Cutoff cutoff) {
  const std::vector<Item> &items = problem.items;
  return placeBestFit(problem,
                      sortPositions(items.size(),
                                    [&](uint32_t index) {
                                      return std::tuple(
                                          ~items[index].size,
                                          ~items[index].getDuration());
                                    }),
                      cutoff);
}

} // namespace snug::planner
