//===- ExecuTorch.cpp - The greedy planner of ExecuTorch ------------------===//
// Takes tensors largest first. Each goes to the first object that is idle all
// its life, else on top of what it meets in the first object with room, else to
// a new object of its size. Objects never grow, so their addresses are known at
// once, and the gaps of an `Occupancy` answer both questions without a look at
// every object.
//===----------------------------------------------------------------------===//

#include "../Occupancy.h"
#include "Baselines.h"

#include <tuple>

namespace snug::planner {

static constexpr uint64_t granuleBytes = 16;

/// `edges` holds the start of each object, then the end of the last.
static std::optional<uint64_t> findRoom(Occupancy::Gaps &gaps,
                                        const std::vector<uint64_t> &edges,
                                        uint64_t size, bool subAllocates) {
  std::optional<uint64_t> onTop;
  auto edge = edges.begin();
  for (;;) {
    Occupancy::Range gap = gaps.takeNext();
    edge = std::lower_bound(edge, edges.end(), gap.begin);
    if (edge == edges.end())
      return onTop;
    if (std::next(edge) != edges.end() && *std::next(edge) <= gap.end)
      return *edge;
    if (subAllocates && !onTop && *edge <= gap.end && *edge - gap.begin >= size)
      onTop = gap.begin;
    if (gap.end == overflowed)
      return onTop;
  }
}

Placement placeAsExecuTorch(const Problem &problem, bool subAllocates,
                            Cutoff cutoff) {
  const std::vector<Item> &items = problem.items;
  auto getSize = [&](uint32_t index) {
    return alignUp(items[index].size, granuleBytes);
  };
  Occupancy occupancy(problem);
  std::vector<uint64_t> edges = {0}, offsets(items.size());
  for (uint32_t index : sortPositions(items.size(), [&](uint32_t index) {
         return std::tuple(~getSize(index), ~items[index].lower,
                           ~items[index].buffer);
       })) {
    uint64_t size = getSize(index);
    std::optional<uint64_t> room =
        findRoom(occupancy.findGaps(items[index]), edges, size, subAllocates);
    offsets[index] = room.value_or(edges.back());
    if (!room)
      edges.push_back(addSaturating(edges.back(), size));
    if (edges.back() >= cutoff.height)
      return {};
    occupancy.take(items[index], {offsets[index], offsets[index] + size});
  }
  return liftToAlignment(problem, {std::move(offsets), edges.back()});
}

} // namespace snug::planner
