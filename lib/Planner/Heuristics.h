//===- Heuristics.h - Planners that place each item once --------*- C++ -*-===//

#ifndef SNUG_LIB_PLANNER_HEURISTICS_H
#define SNUG_LIB_PLANNER_HEURISTICS_H

#include "Problem.h"

namespace snug::planner {

/// Takes items in `order` and puts each in the lowest gap that holds it.
Placement placeFirstFit(const Problem &problem,
                        const std::vector<uint32_t> &order);

/// Takes items in `order` and puts each in the smallest gap that holds it.
Placement placeBestFit(const Problem &problem,
                       const std::vector<uint32_t> &order);

/// Always places an item that can lie lowest; `order` breaks the ties.
Placement placeLowestFirst(const Problem &problem,
                           const std::vector<uint32_t> &order);

} // namespace snug::planner

#endif // SNUG_LIB_PLANNER_HEURISTICS_H
