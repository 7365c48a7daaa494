//===- OpGraph.h - A graph with its dependences spelled out -----*- C++ -*-===//

#ifndef SNUG_LIB_PLANNER_ORDERING_OPGRAPH_H
#define SNUG_LIB_PLANNER_ORDERING_OPGRAPH_H

#include "snug/Planner/Ordering.h"

namespace snug::planner {

using Order = std::vector<uint32_t>;

struct OpGraph {
  struct Op {
    /// Sorted, without repeats.
    std::vector<uint32_t> tensors, predecessors, successors;
    /// Empty unless the op has a single result.
    std::vector<uint32_t> mayOverwrite;
    uint32_t result = 0;
  };
  struct Tensor {
    uint64_t sizeBytes = 0;
    /// The ops that read or write it.
    std::vector<uint32_t> users;
    bool liveAtStart = true;
    bool liveAtEnd = false;
  };

  explicit OpGraph(const Graph &graph);

  std::vector<Op> ops;
  std::vector<Tensor> tensors;
};

/// The memory that one order needs, by position in that order.
struct Profile {
  Profile(const OpGraph &graph, const Order &order);

  /// Live between the previous op and this one, and while this one runs.
  std::vector<uint64_t> beforeBytes, duringBytes;
  /// For each tensor, the positions between which it is live: -1 stands for the
  /// start, and the number of ops for the end.
  std::vector<int64_t> born, dies;
  uint64_t peakBytes = 0;
};

} // namespace snug::planner

#endif // SNUG_LIB_PLANNER_ORDERING_OPGRAPH_H
