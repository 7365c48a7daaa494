//===- Segments.cpp - Plan an arena of several allocations ----------------===//
// First fit, with a wall between segments, in two orders: that of the offsets
// in the plan without walls, which keeps what the search has found, and largest
// first, which fills the ends of segments better. Cost: O(n^2 log n).
//===----------------------------------------------------------------------===//

#include "snug/Planner/Segments.h"

#include "snug/Support/Sizes.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace snug::planner {
namespace {

bool crosses(uint64_t offsetBytes, const Buffer &buffer,
             uint64_t segmentBytes) {
  return !fitsWithin(offsetBytes % segmentBytes, buffer.sizeBytes,
                     segmentBytes);
}

Plan placeInOrder(const std::vector<Buffer> &buffers,
                  const std::vector<size_t> &order, uint64_t segmentBytes) {
  Plan plan{.offsets = std::vector<uint64_t>(buffers.size())};
  for (auto next = order.begin(); next != order.end(); ++next) {
    const Buffer &buffer = buffers[*next];
    std::vector<std::pair<uint64_t, uint64_t>> taken;
    for (auto placed = order.begin(); placed != next; ++placed) {
      const Buffer &other = buffers[*placed];
      if (other.lower < buffer.upper && buffer.lower < other.upper)
        taken.emplace_back(plan.offsets[*placed], other.sizeBytes);
    }
    std::ranges::sort(taken);
    uint64_t &offset = plan.offsets[*next];
    for (auto [begin, sizeBytes] : taken) {
      if (addSaturating(offset, buffer.sizeBytes) <= begin)
        break;
      offset = std::max(offset, roundUp(addSaturating(begin, sizeBytes),
                                        buffer.alignmentBytes));
      if (crosses(offset, buffer, segmentBytes))
        offset = roundUp(offset, std::lcm(segmentBytes, buffer.alignmentBytes));
    }
    plan.arenaBytes =
        std::max(plan.arenaBytes, addSaturating(offset, buffer.sizeBytes));
  }
  return plan;
}

} // namespace

Plan fitSegments(const std::vector<Buffer> &buffers, Plan whole,
                 uint64_t segmentBytes) {
  std::vector<size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  auto getSize = [&](size_t index) { return buffers[index].sizeBytes; };
  auto isAcross = [&](size_t index) {
    return crosses(whole.offsets[index], buffers[index], segmentBytes);
  };
  if (std::ranges::none_of(order, isAcross) ||
      getSize(std::ranges::max(order, {}, getSize)) > segmentBytes)
    return whole;

  std::ranges::sort(order, {}, [&](size_t index) {
    return std::pair(whole.offsets[index], index);
  });
  Plan best = placeInOrder(buffers, order, segmentBytes);
  std::ranges::sort(order, {}, [&](size_t index) {
    return std::tuple(segmentBytes - getSize(index), whole.offsets[index],
                      index);
  });
  if (Plan bySize = placeInOrder(buffers, order, segmentBytes);
      bySize.arenaBytes < best.arenaBytes)
    best = std::move(bySize);
  best.lowerBoundBytes = whole.lowerBoundBytes;
  best.optimal = whole.optimal && best.arenaBytes == whole.arenaBytes;
  return best;
}

} // namespace snug::planner
