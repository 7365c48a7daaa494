//===- Segments.h - Plan an arena of several allocations --------*- C++ -*-===//

#ifndef SNUG_PLANNER_SEGMENTS_H
#define SNUG_PLANNER_SEGMENTS_H

#include "snug/Planner/Planner.h"

namespace snug::planner {

/// Moves the buffers of `whole` so that none crosses a multiple of
/// `segmentBytes`. Returns it as it is if none does, or if one is larger than
/// that. Buffers must not overwrite each other, and the arena is below 2^63.
Plan fitSegments(const std::vector<Buffer> &buffers, Plan whole,
                 uint64_t segmentBytes);

} // namespace snug::planner

#endif // SNUG_PLANNER_SEGMENTS_H
