//===- Portfolio.cpp - Restart the search in many ways --------------------===//
// The time that a search takes is heavy-tailed: another order often finds at
// once what this one never would. Lengths follow Luby's sequence, which is
// within a logarithm of the best fixed length and grows without limit, so
// proofs of impossibility get their turn. Only correctly rounded operations are
// used on doubles, so that every machine makes the same choices.
//===----------------------------------------------------------------------===//

#include "Portfolio.h"

#include "Bundling.h"

#include <bit>
#include <cmath>

namespace snug::planner {

static constexpr uint64_t leastConflictLimit = 100;
static constexpr uint64_t setupStepsPerItem = 60;
static constexpr double weightDecay = 0.9;

/// 1, 1, 2, 1, 1, 2, 4, 1, ... for `index` from 1.
static uint64_t getLubyTerm(uint64_t index) {
  while (!std::has_single_bit(index + 1))
    index -= std::bit_floor(index) - 1;
  return (index + 1) / 2;
}

/// Ways to tell which items are hard to place late, and so should lie low.
static double measureBulk(const Item &item, uint64_t measure) {
  double size = double(item.size), span = item.getSpan();
  double duration = double(item.getDuration());
  switch (measure % 6) {
  case 0:
    return duration * size;
  case 1:
    return span;
  case 2:
    return span * size;
  case 3:
    return size;
  case 4:
    return span * std::sqrt(std::sqrt(size));
  default:
    return duration;
  }
}

static Strategy drawStrategy(const Problem &problem, uint64_t measure,
                             RandomSource &random) {
  const std::vector<Item> &items = problem.items;
  double noise = 2 * random.drawFraction();
  noise *= random.drawFraction();
  if (measure == 0)
    noise = 0;
  std::vector<uint32_t> order =
      sortPositions(items.size(), [&](uint32_t index) {
        double bulk = measureBulk(items[index], measure);
        return std::pair(-bulk * (1 + noise * random.drawFraction()),
                         ~items[index].size);
      });
  Strategy strategy{std::vector<uint32_t>(items.size())};
  for (uint32_t rank = 0; rank < order.size(); ++rank)
    strategy.ranks[order[rank]] = rank;
  if (measure != 0) {
    strategy.focus = Focus(random.draw(3));
    strategy.prefersTouchingWalls = random.draw(2) == 0;
    strategy.prefersLevelTops = random.draw(2) == 0;
  }
  return strategy;
}

Verdict Portfolio::search(uint64_t capacity, uint64_t round, uint64_t lastStep,
                          RandomSource &random, uint64_t &steps) {
  uint64_t itemCount = problem.items.size();
  Attempt attempt{capacity,
                  getLubyTerm(round) *
                      std::max(leastConflictLimit, itemCount / 2),
                  lastStep};
  auto run = [&](const Problem &target, std::vector<double> &weights) {
    steps += setupStepsPerItem * target.items.size();
    return backtrack(target, attempt, drawStrategy(target, searchCount, random),
                     weights, steps);
  };
  Verdict verdict = run(problem, conflictWeights);
  ++searchCount;
  for (double &weight : conflictWeights)
    weight = 1 + (weight - 1) * weightDecay;
  if (verdict.placement || verdict.impossible || steps >= lastStep)
    return verdict;

  Bundling bundling(problem, random, steps);
  std::vector<double> weights(bundling.getProblem().sectionCount, 1);
  if (Verdict bundled = run(bundling.getProblem(), weights); bundled.placement)
    return {bundling.unbundle(*bundled.placement)};
  return {};
}

} // namespace snug::planner
