//===- Search.h - Lower a placement by exact search -------------*- C++ -*-===//

#ifndef SNUG_LIB_PLANNER_SEARCH_SEARCH_H
#define SNUG_LIB_PLANNER_SEARCH_SEARCH_H

#include "../Problem.h"

namespace snug::planner {

/// Replaces `placement` if a lower one is found within the steps that `effort`
/// allows. No placement may be lower than `bound`, which is at least the peak
/// load. Returns the highest such bound that it has proven.
uint64_t searchForLower(const Problem &problem, uint64_t bound, uint32_t effort,
                        Placement &placement);

} // namespace snug::planner

#endif // SNUG_LIB_PLANNER_SEARCH_SEARCH_H
