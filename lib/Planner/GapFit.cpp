//===- GapFit.cpp - Put each item in a gap between those placed -----------===//
// Invariant: items that are live together share no address. Cost: one query and
// one update of an `Occupancy` per item. The result can exceed the bound.
//===----------------------------------------------------------------------===//

#include "Heuristics.h"
#include "Occupancy.h"

namespace snug::planner {

static uint64_t findBestFit(Occupancy::Gaps &gaps, const Item &item) {
  std::optional<uint64_t> best;
  for (uint64_t bestWidth = overflowed; bestWidth != item.size;) {
    Occupancy::Range gap = gaps.takeNext();
    uint64_t offset = alignUp(gap.begin, item.alignment);
    if (gap.end == overflowed)
      return best.value_or(offset);
    uint64_t width = gap.end - gap.begin;
    if (addSaturating(offset, item.size) <= gap.end && width < bestWidth) {
      best = offset;
      bestWidth = width;
    }
  }
  return *best;
}

template <typename Choose>
static Placement placeInGaps(const Problem &problem,
                             const std::vector<uint32_t> &order, Cutoff cutoff,
                             Choose choose) {
  Occupancy occupancy(problem);
  std::vector<uint64_t> offsets(order.size());
  for (uint32_t index : order) {
    const Item &item = problem.items[index];
    uint64_t offset = choose(occupancy.findGaps(item), index);
    uint64_t top = addSaturating(offset, item.size);
    if (top >= cutoff.height || occupancy.getSteps() >= cutoff.steps)
      return {};
    offsets[index] = offset;
    occupancy.take(item, {offset, top});
  }
  return makePlacement(problem, std::move(offsets));
}

Placement placeFirstFit(const Problem &problem,
                        const std::vector<uint32_t> &order, Cutoff cutoff) {
  return placeInGaps(problem, order, cutoff,
                     [&](Occupancy::Gaps &gaps, uint32_t index) {
                       return gaps.findFirstFit(problem.items[index], 0);
                     });
}

Placement placeBestFit(const Problem &problem,
                       const std::vector<uint32_t> &order, Cutoff cutoff) {
  return placeInGaps(problem, order, cutoff,
                     [&](Occupancy::Gaps &gaps, uint32_t index) {
                       return findBestFit(gaps, problem.items[index]);
                     });
}

Placement liftToAlignment(const Problem &problem, Placement placement) {
  const std::vector<uint64_t> &offsets = placement.offsets;
  bool aligned = true;
  for (size_t index = 0; index < offsets.size(); ++index)
    aligned &= offsets[index] % problem.items[index].alignment == 0;
  if (aligned || placement.height == overflowed)
    return placement;
  Placement lifted = placeInGaps(
      problem,
      sortPositions(offsets.size(),
                    [&](uint32_t index) { return offsets[index]; }),
      Cutoff(), [&](Occupancy::Gaps &gaps, uint32_t index) {
        return gaps.findFirstFit(problem.items[index], offsets[index]);
      });
  lifted.height = std::max(lifted.height, placement.height);
  return lifted;
}

} // namespace snug::planner
