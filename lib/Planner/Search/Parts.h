//===- Parts.h - Split a problem where no item crosses ----------*- C++ -*-===//

#ifndef SNUG_LIB_PLANNER_SEARCH_PARTS_H
#define SNUG_LIB_PLANNER_SEARCH_PARTS_H

#include "../Problem.h"

namespace snug::planner {

/// Items that can be placed without regard to any others, from `base` up.
struct Part {
  /// The `buffer` of its items is their position in the whole problem.
  Problem problem;
  uint64_t base = 0;
};

/// Splits `problem` without raising its least height. An item that lives as
/// long as all its neighbours belongs to no part: it goes below them, and its
/// entry in `offsets` is set.
std::vector<Part> splitIntoParts(const Problem &problem,
                                 std::vector<uint64_t> &offsets);

} // namespace snug::planner

#endif // SNUG_LIB_PLANNER_SEARCH_PARTS_H
