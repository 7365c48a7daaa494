//===- Holes.cpp - Plan buffers that are dead for a while -----------------===//
// The search knows only intervals, so it plans each buffer from its first life
// to its last. If that misses the bound, first fit tries to use the holes: in
// several orders, and then with the buffers that end too high moved forward.
// Weakness: nothing above the bound is proven optimal.
//===----------------------------------------------------------------------===//

#include "snug/Planner/Holes.h"

#include "Occupancy.h"
#include "Search/RandomSource.h"
#include "snug/Support/Try.h"

namespace snug::planner {

namespace {
class HoleFiller {
public:
  HoleFiller(const std::vector<IntermittentBuffer> &buffers,
             const std::vector<Buffer> &lives,
             const std::vector<uint32_t> &owners, Plan &best)
      : buffers(buffers), problem(makeProblem(lives)), items(buffers.size()),
        best(best) {
    for (const Item &item : problem.items)
      items[owners[item.buffer]].push_back(&item);
  }

  void run(uint32_t effort);

private:
  uint64_t getSize(uint32_t index) const {
    return buffers[index].lives.front().sizeBytes;
  }
  uint64_t getDuration(uint32_t index) const;
  uint64_t findLowestOffset(Occupancy &occupancy, uint32_t index) const;
  Placement place(const std::vector<uint32_t> &order);

  const std::vector<IntermittentBuffer> &buffers;
  Problem problem;
  /// The lives of each buffer.
  std::vector<std::vector<const Item *>> items;
  Plan &best;
  uint64_t steps = 0;
};
} // namespace

uint64_t HoleFiller::getDuration(uint32_t index) const {
  uint64_t duration = 0;
  for (const Item *item : items[index])
    duration += item->getDuration();
  return duration;
}

uint64_t HoleFiller::findLowestOffset(Occupancy &occupancy,
                                      uint32_t index) const {
  const std::vector<const Item *> &lives = items[index];
  uint64_t offset = 0;
  for (size_t life = 0, agreed = 0; agreed < lives.size(); ++life, ++agreed) {
    const Item &item = *lives[life % lives.size()];
    uint64_t fit = occupancy.findGaps(item).findFirstFit(item, offset);
    if (std::exchange(offset, fit) != fit)
      agreed = 0;
  }
  return offset;
}

/// Also keeps the result if it is the best so far.
Placement HoleFiller::place(const std::vector<uint32_t> &order) {
  constexpr uint64_t maxStepsPerOrder = 200'000'000, stepsPerLife = 100;
  Occupancy occupancy(problem);
  Placement placement{std::vector<uint64_t>(order.size()), 0};
  for (uint32_t index : order) {
    uint64_t offset = findLowestOffset(occupancy, index);
    uint64_t top = addSaturating(offset, getSize(index));
    if (top == overflowed || occupancy.getSteps() > maxStepsPerOrder) {
      steps = overflowed;
      return {};
    }
    for (const Item *item : items[index])
      occupancy.take(*item, {offset, top});
    placement.offsets[index] = offset;
    placement.height = std::max(placement.height, top);
  }
  steps = addSaturating(steps, occupancy.getSteps() +
                                   stepsPerLife * problem.items.size());
  if (placement.height < best.arenaBytes) {
    best.offsets = placement.offsets;
    best.arenaBytes = placement.height;
  }
  return placement;
}

void HoleFiller::run(uint32_t effort) {
  auto sortBy = [&](auto key) { return sortPositions(buffers.size(), key); };
  auto byOffset = [&](uint32_t index) { return best.offsets[index]; };
  auto isSettled = [&] { return best.arenaBytes == best.lowerBoundBytes; };
  for (const std::vector<uint32_t> &order :
       {sortBy(byOffset),
        sortBy([&](uint32_t index) { return ~getSize(index); }),
        sortBy([&](uint32_t index) { return ~getDuration(index); }),
        sortBy([&](uint32_t index) {
          return ~multiplySaturating(getSize(index), getDuration(index));
        })})
    if (!isSettled() && steps != overflowed)
      place(order);

  constexpr uint64_t stepsPerEffort = 20'000'000, triesPerEffort = 2000;
  RandomSource random;
  std::vector<uint32_t> order = sortBy(byOffset);
  for (uint64_t tries = 0; !isSettled() && tries < triesPerEffort * effort &&
                           steps < stepsPerEffort * effort;
       ++tries) {
    Placement placement = place(order);
    if (placement.height == overflowed)
      return;
    std::vector<uint64_t> ranks(order.size());
    for (size_t rank = 0; rank < order.size(); ++rank) {
      uint32_t index = order[rank];
      bool isTooHigh =
          placement.offsets[index] + getSize(index) > best.lowerBoundBytes;
      ranks[index] = isTooHigh ? 2 * random.draw(rank + 1) : 2 * rank + 1;
    }
    order = sortBy([&](uint32_t index) { return ranks[index]; });
  }
}

Result<Plan> planWithHoles(const std::vector<IntermittentBuffer> &buffers,
                           const Options &options) {
  std::vector<Buffer> spans, lives;
  std::vector<uint32_t> owners;
  for (const IntermittentBuffer &buffer : buffers) {
    lives.insert(lives.end(), buffer.lives.begin(), buffer.lives.end());
    owners.resize(lives.size(), spans.size());
    spans.push_back(buffer.lives.front());
    spans.back().upper = buffer.lives.back().upper;
  }
  SNUG_TRY_LET(best, plan(spans, options));
  if (lives.size() == spans.size())
    return best;
  SNUG_TRY_LET(boundBytes, computeLowerBound(lives));
  best.lowerBoundBytes = boundBytes;
  if (options.method == Method::Best && best.arenaBytes != boundBytes)
    HoleFiller(buffers, lives, owners, best).run(options.effort);
  best.optimal = best.arenaBytes == boundBytes;
  return best;
}

} // namespace snug::planner
