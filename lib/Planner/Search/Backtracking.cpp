//===- Backtracking.cpp - One exact search at one capacity ----------------===//
// Picks one section of a valley and branches on what lies on its floor: each
// candidate in turn, then nothing. The branches are disjoint and cover all
// plans. A conflict names the sections that caused it, and choices elsewhere
// are jumped over, so independent stretches of time do not multiply each
// other's cost. Weakness: an early mistake that shows only near the top is
// rarely undone, which is why callers restart.
//===----------------------------------------------------------------------===//

#include "Backtracking.h"

#include <utility>

namespace snug::planner {

namespace {

/// The fixed cost of a move, in steps.
constexpr uint64_t stepsPerMove = 40;

class Backtracker {
public:
  Backtracker(const Problem &problem, const Attempt &attempt,
              const Strategy &strategy, std::vector<double> &conflictWeights,
              uint64_t &steps)
      : problem(problem), attempt(attempt), strategy(strategy),
        conflictWeights(conflictWeights), steps(steps),
        plan(problem, attempt.capacity, strategy.ranks, steps),
        agenda(problem, plan, attempt.capacity, strategy.focus, conflictWeights,
               steps) {}

  Verdict run() {
    uint64_t conflictCount = 0;
    while (!plan.isComplete()) {
      if (steps >= attempt.lastStep)
        return {};
      openChoice();
      while (std::optional<PartialPlan::Conflict> conflict = makeNextMove()) {
        if (conflict->overfull)
          conflictWeights[*conflict->overfull] += 1;
        if (!jumpBack(conflict->cause))
          return {std::nullopt, /*impossible=*/true};
        if (++conflictCount > attempt.conflictLimit)
          return {};
      }
    }
    return {makePlacement(problem, plan.getOffsets())};
  }

private:
  enum class LastResort : uint8_t { None, Block, Abandon };

  struct Choice {
    Stretch valley;
    uint32_t section;
    /// The sections that explain the failure of every move tried so far.
    Stretch cause;
    /// Its items are those of `candidates` from `begin` on.
    size_t begin, next;
    LastResort lastResort = LastResort::None;
  };

  void openChoice() {
    Agenda::Entry entry = agenda.findMostUrgent();
    size_t begin = candidates.size();
    Choice &choice =
        choices.emplace_back(Choice{entry.valley, entry.section,
                                    plan.addWalls(entry.valley), begin, begin});
    found.clear();
    plan.findCandidates(entry.valley, found);
    if (found.empty()) {
      choice.lastResort = LastResort::Abandon;
      return;
    }
    for (uint32_t index : found) {
      if (plan.isFoundation(index)) {
        candidates.resize(begin);
        candidates.push_back(index);
        return;
      }
      const Item &item = problem.items[index];
      if (item.first <= entry.section && entry.section < item.end)
        candidates.push_back(index);
    }
    steps += 8 * (candidates.size() - begin);
    std::ranges::sort(
        candidates.begin() + begin, candidates.end(), {}, [&](uint32_t index) {
          return std::pair(-countFits(problem.items[index], entry.valley),
                           strategy.ranks[index]);
        });
    if (plan.getSlack(entry.section) > 0)
      choice.lastResort = LastResort::Block;
  }

  int countFits(const Item &item, Stretch valley) const {
    Level top = plan.getFloor(valley.first) + 2 * item.size;
    auto rateWall = [&](Level wall) {
      return strategy.prefersTouchingWalls +
             (strategy.prefersLevelTops && wall == top);
    };
    return (item.first == valley.first ? rateWall(plan.getLeftWall(item.first))
                                       : 0) +
           (item.end == valley.end ? rateWall(plan.getRightWall(item.end)) : 0);
  }

  std::optional<PartialPlan::Conflict> makeNextMove() {
    steps += stepsPerMove;
    Choice &choice = choices.back();
    std::optional<PartialPlan::Conflict> conflict;
    if (choice.next < candidates.size())
      conflict = plan.place(candidates[choice.next++]);
    else if (std::exchange(choice.lastResort, LastResort::None) ==
             LastResort::Block)
      conflict = plan.block(choice.section);
    else
      conflict = plan.abandon(choice.valley);
    agenda.noteChange(plan.getLastChange());
    return conflict;
  }

  /// Undoes moves up to the latest choice that bears on `cause` and has a move
  /// left. Returns false if there is none.
  bool jumpBack(Stretch cause) {
    for (; !choices.empty(); choices.pop_back()) {
      Choice &choice = choices.back();
      Stretch changed = plan.getLastChange();
      plan.undo();
      agenda.noteChange(changed);
      if (changed.meets(cause)) {
        choice.cause.include(cause);
        if (choice.next < candidates.size() ||
            choice.lastResort != LastResort::None)
          return true;
        cause = choice.cause;
      }
      candidates.resize(choice.begin);
    }
    return false;
  }

  const Problem &problem;
  const Attempt &attempt;
  const Strategy &strategy;
  std::vector<double> &conflictWeights;
  uint64_t &steps;
  PartialPlan plan;
  Agenda agenda;
  std::vector<Choice> choices;
  std::vector<uint32_t> candidates, found;
};

} // namespace

Verdict backtrack(const Problem &problem, const Attempt &attempt,
                  const Strategy &strategy,
                  std::vector<double> &conflictWeights, uint64_t &steps) {
  return Backtracker(problem, attempt, strategy, conflictWeights, steps).run();
}

} // namespace snug::planner
