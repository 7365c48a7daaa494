//===- Best.cpp - The least arena that can be found -----------------------===//
// Runs one-pass heuristics, then the search, then the baselines, and stops as
// soon as a height is proven least. The first two work in the largest unit that
// the sizes and alignments allow, which makes a common alignment vanish.
//===----------------------------------------------------------------------===//

#include "Best.h"

#include "Baselines/Baselines.h"
#include "Heuristics.h"
#include "Search/Search.h"

#include <array>
#include <functional>
#include <tuple>

namespace snug::planner {

namespace {

struct ScaledProblem {
  Problem problem;
  uint64_t unitBytes = 0;
};

enum class Preference : uint8_t { Size, Duration, Area, Start };

} // namespace

/// Some least placement has all its offsets at multiples of the unit: every
/// alignment divides it or is a multiple of it, and it divides each size once
/// that is rounded to the alignment that all items share.
static ScaledProblem scaleDown(const Problem &problem) {
  ScaledProblem scaled{problem};
  uint64_t &unit = scaled.unitBytes;
  uint64_t shared = 0;
  for (const Item &item : problem.items)
    shared = std::gcd(shared, item.alignment);
  for (const Item &item : problem.items)
    unit = std::gcd(unit, (item.size - 1) / shared + 1);
  unit =
      multiplySaturating(unit, shared) == overflowed ? shared : unit * shared;
  for (uint64_t previous = 0; previous != unit;) {
    previous = unit;
    for (const Item &item : problem.items)
      if (unit % item.alignment != 0)
        unit = std::gcd(unit, item.alignment);
  }
  for (Item &item : scaled.problem.items) {
    item.size = (item.size - 1) / unit + 1;
    item.alignment = std::max<uint64_t>(item.alignment / unit, 1);
  }
  return scaled;
}

/// With `stacksSurvivors`, items that live to the end go first, oldest lowest:
/// they then form a staircase with no gap under it.
static std::vector<uint32_t>
sortItems(const Problem &problem, Preference preference, bool stacksSurvivors) {
  return sortPositions(problem.items.size(), [&](uint32_t index) {
    const Item &item = problem.items[index];
    using Key = std::tuple<bool, uint64_t, uint64_t>;
    if (stacksSurvivors && item.end == problem.sectionCount)
      return Key(false, item.first, 0);
    switch (preference) {
    case Preference::Size:
      return Key(true, ~item.size, 0);
    case Preference::Duration:
      return Key(true, ~item.getDuration(), ~item.size);
    case Preference::Area:
      return Key(true, ~multiplySaturating(item.getDuration(), item.size), 0);
    case Preference::Start:
      break;
    }
    return Key(true, item.first, ~item.size);
  });
}

/// First fit, after stacking the items that are live in `section`. By their
/// ends they leave no holes as they die, and by their starts none before that.
static Placement stackAt(const Problem &problem, uint32_t section, bool byEnd,
                         uint64_t height) {
  constexpr uint64_t stepsPerItem = 1000;
  auto getKey = [&](uint32_t index) {
    const Item &item = problem.items[index];
    using Key = std::tuple<bool, uint64_t, uint64_t>;
    if (item.first <= section && section < item.end)
      return Key(false, byEnd ? ~item.end : 0, item.first);
    return Key(true, ~multiplySaturating(item.getDuration(), item.size), 0);
  };
  return placeFirstFit(problem, sortPositions(problem.items.size(), getKey),
                       {height, stepsPerItem * problem.items.size()});
}

/// For many items that are live together and end a little before the end, as a
/// decoder's cache does. They are no survivors, so first fit would scatter
/// them.
static Placement stackCrowd(const Problem &problem, uint64_t bound) {
  constexpr int64_t many = 256;
  std::vector<int64_t> counts(problem.sectionCount + 1);
  for (const Item &item : problem.items) {
    ++counts[item.first];
    --counts[item.end];
  }
  int64_t survivorCount = -counts.back();
  std::partial_sum(counts.begin(), counts.end(), counts.begin());
  uint32_t crowded = std::ranges::max_element(counts) - counts.begin();
  if (counts[crowded] - survivorCount < many)
    return {};
  Placement byEnd = stackAt(problem, crowded, /*byEnd=*/true, overflowed);
  if (byEnd.height == bound)
    return byEnd;
  std::vector<uint64_t> loads = computeLoads(problem);
  uint32_t peak = std::ranges::max_element(loads) - loads.begin();
  Placement byStart = stackAt(problem, peak, /*byEnd=*/false, byEnd.height);
  return byStart.height < byEnd.height ? byStart : byEnd;
}

static Placement runHeuristics(const Problem &problem, uint64_t bound) {
  struct Heuristic {
    decltype(&placeFirstFit) place;
    Preference preference;
    bool stacksSurvivors;
  };
  // The cheap ones lead, and of those the one that most often meets the bound.
  static constexpr std::array<Heuristic, 8> heuristics = {{
      {placeFirstFit, Preference::Area, true},
      {placeFirstFit, Preference::Size, true},
      {placeFirstFit, Preference::Duration, true},
      {placeFirstFit, Preference::Start, true},
      {placeLowestFirst, Preference::Size, false},
      {placeLowestFirst, Preference::Area, false},
      {placeLowestFirst, Preference::Duration, false},
      {placeLowestFirst, Preference::Area, true},
  }};
  // First fit is quadratic on some inputs; lowest first never is.
  constexpr uint64_t maxStepsPerHeuristic = 200'000'000;
  Placement best = stackCrowd(problem, bound);
  for (auto [place, preference, stacksSurvivors] : heuristics) {
    if (best.height == bound)
      break;
    Placement placement =
        place(problem, sortItems(problem, preference, stacksSurvivors),
              {best.height, maxStepsPerHeuristic});
    if (placement.height < best.height)
      best = std::move(placement);
  }
  return best;
}

static BestPlacement placeInUnits(const Problem &problem, uint32_t effort) {
  auto [scaled, unitBytes] = scaleDown(problem);
  uint64_t boundUnits = computePeakLoad(scaled);
  Placement inUnits = runHeuristics(scaled, boundUnits);
  boundUnits = searchForLower(scaled, boundUnits, effort, inUnits);

  // The topmost item needs its last unit only in part.
  uint64_t leastOfLastUnit = unitBytes;
  for (const Item &item : problem.items)
    leastOfLastUnit =
        std::min(leastOfLastUnit, (item.size - 1) % unitBytes + 1);
  BestPlacement best;
  best.provenBound =
      std::max(computePeakLoad(problem),
               addSaturating(multiplySaturating(boundUnits - 1, unitBytes),
                             leastOfLastUnit));
  if (inUnits.height == overflowed)
    return best;
  for (uint64_t &offset : inUnits.offsets)
    offset = multiplySaturating(offset, unitBytes);
  best.placement = makePlacement(problem, std::move(inUnits.offsets));

  // Which item lies on top is worth less than a unit, and slow to settle.
  constexpr size_t maxItemsToSettle = 24;
  if (leastOfLastUnit < unitBytes && problem.items.size() <= maxItemsToSettle)
    best.provenBound =
        searchForLower(problem, best.provenBound, effort, best.placement);
  return best;
}

BestPlacement placeBest(const Problem &problem, uint32_t effort) {
  if (problem.items.empty())
    return {{{}, 0}, 0};
  BestPlacement best = placeInUnits(problem, effort);
  Cutoff cutoff{best.placement.height};
  std::array<std::function<Placement()>, 7> baselines = {
      [&] { return placeGreedily(problem, cutoff); },
      [&] { return planAsNnvm(problem, std::nullopt).placement; },
      [&] { return placeAsExecuTorch(problem, /*subAllocates=*/true, cutoff); },
      [&] {
        return placeAsExecuTorch(problem, /*subAllocates=*/false, cutoff);
      },
      [&] { return placeAsNntrainer(problem, /*fillsGaps=*/false, cutoff); },
      [&] { return placeAsNntrainer(problem, /*fillsGaps=*/true, cutoff); },
      [&] { return placeWithoutReuse(problem); }};
  for (const std::function<Placement()> &place : baselines) {
    if (best.placement.height == best.provenBound)
      break;
    if (Placement placement = place(); placement.height < best.placement.height)
      best.placement = std::move(placement);
  }
  return best;
}

} // namespace snug::planner
