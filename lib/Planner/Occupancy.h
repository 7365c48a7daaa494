//===- Occupancy.h - Which addresses are taken, and when --------*- C++ -*-===//
// A segment tree over sections whose nodes hold merged address ranges. A query
// reads O(log n) lists, and neighbours that touch count once, so thousands of
// stacked buffers cost as much as one. Pairs that meet are never listed.
// Weakness: if neighbouring addresses have unrelated lives, ranges do not merge
// and a query costs as much as the buffers that it meets.
//===----------------------------------------------------------------------===//

#ifndef SNUG_LIB_PLANNER_OCCUPANCY_H
#define SNUG_LIB_PLANNER_OCCUPANCY_H

#include "Problem.h"

#include <span>

namespace snug::planner {

class Occupancy {
public:
  /// The addresses [begin, end).
  struct Range {
    uint64_t begin;
    uint64_t end;
  };

  /// The ranges that are free throughout one life, from the lowest up. Any
  /// other call on the occupancy ends the walk.
  class Gaps {
  public:
    /// The last gap ends at `overflowed`.
    Range takeNext();
    /// The lowest offset, from `least` up, at which `item` fits.
    uint64_t findFirstFit(const Item &item, uint64_t least);

  private:
    friend class Occupancy;
    std::vector<std::span<const Range>> lists;
    uint64_t position = 0;
    uint64_t steps = 0;
  };

  explicit Occupancy(const Problem &problem);

  /// Takes `range` throughout the life of `item`, which is then done with.
  void take(const Item &item, Range range);

  Gaps &findGaps(const Item &item);

  /// How often all walks together have looked at a list.
  uint64_t getSteps() const { return gaps.steps; }

private:
  struct Node {
    /// Taken in all of the node's sections, and not in all of its parent's.
    std::vector<Range> throughout;
    /// `throughout` of this node and of all below it. These lists are the
    /// longest, so they are kept up only while some item may yet read them.
    std::vector<Range> somewhere;
    uint32_t readersLeft = 0;
  };

  /// Calls `inside` on the largest nodes within the life of `item`, and `above`
  /// on their ancestors.
  template <typename Inside, typename Above>
  void visit(const Item &item, uint32_t node, uint32_t first, uint32_t end,
             Inside inside, Above above);

  uint32_t sectionCount;
  std::vector<Node> nodes;
  Gaps gaps;
};

} // namespace snug::planner

#endif // SNUG_LIB_PLANNER_OCCUPANCY_H
