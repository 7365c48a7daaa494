//===- Holes.h - Plan buffers that are dead for a while ---------*- C++ -*-===//

#ifndef SNUG_PLANNER_HOLES_H
#define SNUG_PLANNER_HOLES_H

#include "snug/Planner/Planner.h"

namespace snug::planner {

/// A buffer that keeps one offset through several lives. Each of `lives` has
/// its size and alignment; they are in order and apart, and there is at least
/// one.
struct IntermittentBuffer {
  std::vector<Buffer> lives;
};

/// As `plan`. The bound counts a buffer only while it is live, but only `Best`
/// uses its bytes between its lives.
Result<Plan> planWithHoles(const std::vector<IntermittentBuffer> &buffers,
                           const Options &options);

} // namespace snug::planner

#endif // SNUG_PLANNER_HOLES_H
