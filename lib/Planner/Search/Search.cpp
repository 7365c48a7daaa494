//===- Search.cpp - Lower a placement by exact search ---------------------===//
// Always works on the part that sets the height. Half of the searches aim at
// the bound, where pruning is strongest; the others descend from the best known
// height, in case the bound is out of reach. A search that is exhausted raises
// the bound. Invariant: bound <= least possible height <= placement's height.
//===----------------------------------------------------------------------===//

#include "Search.h"

#include "Parts.h"
#include "Portfolio.h"

#include <queue>

namespace snug::planner {

/// A step is a look at one section or item, and takes a few nanoseconds.
static constexpr uint64_t maxSteps = 1'000'000'000;
static constexpr uint64_t stepsPerPairOfItems = 16'000;
static constexpr uint64_t leastSteps = 10'000'000;
/// A search remembers what each placed item covers, at four bytes a section.
static constexpr uint64_t maxCoveredSections = 32'000'000;

static uint64_t computeStepLimit(const Problem &problem, uint32_t effort,
                                 uint64_t bound, uint64_t height) {
  uint64_t count = problem.items.size();
  uint64_t steps =
      std::clamp(multiplySaturating(count * count, stepsPerPairOfItems),
                 leastSteps, maxSteps);
  // Within 1%, little is left to gain.
  if (height - bound <= bound / 100)
    steps /= 2;
  return steps * effort;
}

static uint64_t chooseCapacity(uint64_t turn, uint64_t bound, uint64_t height,
                               RandomSource &random) {
  if (turn % 2 == 0)
    return bound;
  // Only a failure just below the height can prove it optimal.
  if (turn % 8 == 7)
    return height - 1;
  uint64_t gap = height - bound;
  return height - 1 - random.draw(1 + random.draw(gap));
}

static bool isSearchable(const Part &part) {
  uint64_t covered = 0;
  for (const Item &item : part.problem.items)
    covered += item.getSpan();
  return covered <= maxCoveredSections;
}

namespace {
struct PartSearch {
  const Part &part;
  Placement placement;
  Portfolio portfolio{part.problem};
  uint64_t turn = 0;

  uint64_t getTop() const { return part.base + placement.height; }
};
} // namespace

/// Keeps the items of `part` in their order from the bottom, and lets them
/// fall.
static Placement restrictToPart(const Placement &whole, const Problem &part) {
  std::vector<uint64_t> floors(part.sectionCount), offsets(part.items.size());
  for (uint32_t index : sortPositions(offsets.size(), [&](uint32_t index) {
         return whole.offsets[part.items[index].buffer];
       })) {
    const Item &item = part.items[index];
    std::span<uint64_t> below =
        std::span(floors).subspan(item.first, item.getSpan());
    offsets[index] = alignUp(std::ranges::max(below), item.alignment);
    std::ranges::fill(below, offsets[index] + item.size);
  }
  return makePlacement(part, std::move(offsets));
}

uint64_t searchForLower(const Problem &problem, uint64_t bound, uint32_t effort,
                        Placement &placement) {
  if (effort == 0 || placement.height == bound ||
      placement.height > PartialPlan::maxCapacity)
    return bound;

  std::vector<uint64_t> offsets(problem.items.size());
  std::vector<Part> parts = splitIntoParts(problem, offsets);
  if (!std::ranges::all_of(parts, isSearchable))
    return bound;
  std::vector<PartSearch> searches;
  std::priority_queue<std::pair<uint64_t, size_t>> byTop;
  for (const Part &part : parts) {
    searches.push_back({part, restrictToPart(placement, part.problem)});
    byTop.emplace(searches.back().getTop(), searches.size() - 1);
  }

  RandomSource random;
  uint64_t steps = 0;
  while (!byTop.empty() && byTop.top().first > bound) {
    auto [top, index] = byTop.top();
    PartSearch &search = searches[index];
    uint64_t lastStep = computeStepLimit(problem, effort, bound, top);
    if (steps >= lastStep)
      break;
    uint64_t capacity = chooseCapacity(search.turn, bound, top, random);
    Verdict verdict =
        search.portfolio.search(capacity - search.part.base,
                                1 + search.turn / 2, lastStep, random, steps);
    ++search.turn;
    if (verdict.impossible)
      bound = capacity + 1;
    if (verdict.placement) {
      search.placement = std::move(*verdict.placement);
      byTop.pop();
      byTop.emplace(search.getTop(), index);
    }
  }

  for (const PartSearch &search : searches)
    for (size_t index = 0; index < search.placement.offsets.size(); ++index)
      offsets[search.part.problem.items[index].buffer] =
          search.part.base + search.placement.offsets[index];
  placement = makePlacement(problem, std::move(offsets));
  return bound;
}

} // namespace snug::planner
