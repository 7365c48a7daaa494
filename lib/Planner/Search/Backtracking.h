//===- Backtracking.h - One exact search at one capacity --------*- C++ -*-===//

#ifndef SNUG_LIB_PLANNER_SEARCH_BACKTRACKING_H
#define SNUG_LIB_PLANNER_SEARCH_BACKTRACKING_H

#include "Agenda.h"

namespace snug::planner {

/// Changes how soon a plan is found, never whether one can be.
struct Strategy {
  /// For each item, its place in the order of preference.
  std::vector<uint32_t> ranks;
  Focus focus = Focus::LowestFloor;
  /// Before rank, prefer items that end at a wall, and tops level with a wall.
  bool prefersTouchingWalls = false;
  bool prefersLevelTops = false;
};

struct Attempt {
  uint64_t capacity = 0;
  /// It gives up after this many refused moves, or once the running count of
  /// steps reaches `lastStep`.
  uint64_t conflictLimit = 0;
  uint64_t lastStep = 0;
};

struct Verdict {
  std::optional<Placement> placement;
  /// No placement within the capacity exists.
  bool impossible = false;
};

/// Adds one to the weight of a section each time that it overflows.
Verdict backtrack(const Problem &problem, const Attempt &attempt,
                  const Strategy &strategy,
                  std::vector<double> &conflictWeights, uint64_t &steps);

} // namespace snug::planner

#endif // SNUG_LIB_PLANNER_SEARCH_BACKTRACKING_H
