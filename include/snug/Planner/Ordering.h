//===- Ordering.h - Order ops for the least peak ----------------*- C++ -*-===//

#ifndef SNUG_PLANNER_ORDERING_H
#define SNUG_PLANNER_ORDERING_H

#include <cstdint>
#include <vector>

namespace snug::planner {

/// A tensor is live from its first writer to the last op that mentions it. One
/// that no op writes, or that is read before it is written, is live from the
/// start. Several ops may write one tensor; its readers keep their places
/// relative to each of them.
struct Graph {
  struct Op {
    std::vector<uint32_t> reads, writes;
    /// Ops that must come earlier, beyond those that write what it reads.
    std::vector<uint32_t> after;
    /// Tensors among `reads` whose bytes its single result can take over, if it
    /// is their last reader and they are not in `liveAtEnd`.
    std::vector<uint32_t> mayOverwrite;
  };

  std::vector<uint64_t> tensorBytes;
  std::vector<uint32_t> liveAtEnd;
  /// In a valid order.
  std::vector<Op> ops;
};

/// The most bytes live at once when the ops run in `order`, which lists each of
/// them once. Stops at the largest 64-bit value.
uint64_t computePeakBytes(const Graph &graph,
                          const std::vector<uint32_t> &order);

/// A valid order of the ops with as low a peak as a bounded search finds: the
/// least possible where few ops can trade places. It is the given order unless
/// its peak is lower.
std::vector<uint32_t> orderForLeastPeak(const Graph &graph);

} // namespace snug::planner

#endif // SNUG_PLANNER_ORDERING_H
