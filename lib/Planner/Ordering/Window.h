//===- Window.h - Reorder a few neighbouring ops exactly --------*- C++ -*-===//

#ifndef SNUG_LIB_PLANNER_ORDERING_WINDOW_H
#define SNUG_LIB_PLANNER_ORDERING_WINDOW_H

#include "OpGraph.h"

#include <cstddef>
#include <span>

namespace snug::planner {

/// Consecutive ops of an order. However they are permuted, the memory outside
/// the window stays as it is.
class Window {
public:
  /// A set of the window's ops fits one word.
  static constexpr size_t maxOps = 64;

  struct SearchResult {
    /// Empty if none was found.
    Order order;
    /// No set of ops was dropped for lack of width.
    bool exhaustive = true;
    uint64_t steps = 0;
  };

  Window(const OpGraph &graph, const Order &order, const Profile &profile,
         size_t begin, size_t end);

  /// Looks for an order of the window's ops that stays below `limitBytes`,
  /// keeping at most `width` sets of finished ops of each size.
  SearchResult findOrderBelow(uint64_t limitBytes, size_t width) const;

private:
  using OpSet = uint64_t;

  struct Use {
    uint64_t sizeBytes = 0;
    OpSet otherUsers = 0;
    bool bornInside = false;
    bool diesInside = false;
    bool mayBeOverwritten = false;
  };
  struct Op {
    uint32_t index = 0;
    OpSet predecessors = 0;
    std::vector<Use> uses;
  };
  struct State {
    OpSet finished;
    uint64_t liveBytes, peakBytes;
    /// The state in the previous layer, and the op that led from it.
    uint32_t parent, op;
  };

  /// Appends the states that follow `layer[parent]` to `next`.
  void expand(std::span<const State> layer, uint32_t parent,
              uint64_t limitBytes, std::vector<State> &next) const;

  std::vector<Op> ops;
  uint64_t startBytes;
};

} // namespace snug::planner

#endif // SNUG_LIB_PLANNER_ORDERING_WINDOW_H
