//===- Baselines.h - The planners that snug is compared with ----*- C++ -*-===//

#ifndef SNUG_LIB_PLANNER_BASELINES_BASELINES_H
#define SNUG_LIB_PLANNER_BASELINES_BASELINES_H

#include "../Heuristics.h"

namespace snug::planner {

/// Every buffer has bytes of its own.
Placement placeWithoutReuse(const Problem &problem);

/// Best fit, largest first.
Placement placeGreedily(const Problem &problem, Cutoff cutoff);

// The rest follow their originals, which know nothing of an item's alignment;
// only then are misaligned items lifted.

struct NnvmPlan {
  Placement placement;
  std::vector<uint64_t> blockCapacities;
};

/// Without a `range`, the cheapest of NNVM's sweep.
NnvmPlan planAsNnvm(const Problem &problem, std::optional<uint32_t> range);

/// Serves the plan's blocks from `pool`, adding those that it cannot serve.
void drawFromPool(const NnvmPlan &plan, std::vector<uint64_t> &pool);

Placement placeAsExecuTorch(const Problem &problem, bool subAllocates,
                            Cutoff cutoff);
Placement placeAsNntrainer(const Problem &problem, bool fillsGaps,
                           Cutoff cutoff);

} // namespace snug::planner

#endif // SNUG_LIB_PLANNER_BASELINES_BASELINES_H
