//===- Best.h - The least arena that can be found ---------------*- C++ -*-===//

#ifndef SNUG_LIB_PLANNER_BEST_H
#define SNUG_LIB_PLANNER_BEST_H

#include "Problem.h"

namespace snug::planner {

struct BestPlacement {
  Placement placement;
  /// No placement is lower than this.
  uint64_t provenBound = 0;
};

/// Never higher than any baseline.
BestPlacement placeBest(const Problem &problem, uint32_t effort);

} // namespace snug::planner

#endif // SNUG_LIB_PLANNER_BEST_H
