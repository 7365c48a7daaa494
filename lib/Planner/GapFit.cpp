//===- GapFit.cpp - Put each item in a gap between those placed -----------===//
// Invariant: items that are live together share no address. Cost: one query and
// one update of an `Occupancy` per item. The result can exceed the bound.
//===----------------------------------------------------------------------===//

#include "Heuristics.h"
#include "Occupancy.h"

namespace snug::planner {

static Placement placeInGaps(const Problem &problem,
                             const std::vector<uint32_t> &order,
                             bool takesFirstGap) {
  Occupancy occupancy(problem.sectionCount);
  std::vector<uint64_t> offsets(order.size());
  for (uint32_t index : order) {
    const Item &item = problem.items[index];
    Occupancy::Gaps &gaps = occupancy.findGaps(item);
    std::optional<uint64_t> chosen;
    uint64_t chosenWidth = overflowed;
    for (;;) {
      Occupancy::Range gap = gaps.takeNext();
      uint64_t offset = alignUp(gap.begin, item.alignment);
      if (gap.end == overflowed) {
        chosen = chosen.value_or(offset);
        break;
      }
      uint64_t width = gap.end - gap.begin;
      if (addSaturating(offset, item.size) > gap.end || width >= chosenWidth)
        continue;
      chosen = offset;
      chosenWidth = width;
      if (takesFirstGap || width == item.size)
        break;
    }
    offsets[index] = *chosen;
    occupancy.take(item, {*chosen, addSaturating(*chosen, item.size)});
  }
  return makePlacement(problem, std::move(offsets));
}

Placement placeFirstFit(const Problem &problem,
                        const std::vector<uint32_t> &order) {
  return placeInGaps(problem, order, /*takesFirstGap=*/true);
}

Placement placeBestFit(const Problem &problem,
                       const std::vector<uint32_t> &order) {
  return placeInGaps(problem, order, /*takesFirstGap=*/false);
}

} // namespace snug::planner
