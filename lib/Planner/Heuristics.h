//===- Heuristics.h - Planners that place each item once --------*- C++ -*-===//

#ifndef SNUG_LIB_PLANNER_HEURISTICS_H
#define SNUG_LIB_PLANNER_HEURISTICS_H

#include "Problem.h"

namespace snug::planner {

/// A planner that reaches either limit gives up, and returns a placement whose
/// height is `overflowed`.
struct Cutoff {
  uint64_t height = overflowed;
  /// As `Occupancy::getSteps` counts them.
  uint64_t steps = overflowed;
};

/// Takes items in `order` and puts each in the lowest gap that holds it.
Placement placeFirstFit(const Problem &problem,
                        const std::vector<uint32_t> &order, Cutoff cutoff);

/// Takes items in `order` and puts each in the smallest gap that holds it.
Placement placeBestFit(const Problem &problem,
                       const std::vector<uint32_t> &order, Cutoff cutoff);

/// Moves up the items of a valid placement as far as their alignments require.
Placement liftToAlignment(const Problem &problem, Placement placement);

/// Always places an item that can lie lowest; `order` breaks the ties.
Placement placeLowestFirst(const Problem &problem,
                           const std::vector<uint32_t> &order, Cutoff cutoff);

} // namespace snug::planner

#endif // SNUG_LIB_PLANNER_HEURISTICS_H
