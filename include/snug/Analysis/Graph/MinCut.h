//===- MinCut.h - The cheapest nodes that cut a graph -----------*- C++ -*-===//

#ifndef SNUG_ANALYSIS_GRAPH_MINCUT_H
#define SNUG_ANALYSIS_GRAPH_MINCUT_H

#include <cstdint>
#include <limits>
#include <vector>

namespace snug {

struct CutNode {
  /// The cost of a node that must not be in the cut.
  static constexpr uint64_t uncuttable = std::numeric_limits<uint64_t>::max();

  uint64_t cost = uncuttable;
  bool isSource = false;
  bool isSink = false;
  std::vector<unsigned> successors;
};

/// The nodes, in rising order, of least total cost through which every path
/// from a source to a sink passes; sources and sinks may be among them. Of
/// equal cuts, the one nearest the sinks. Every source must be cuttable.
std::vector<unsigned> findMinCut(const std::vector<CutNode> &nodes);

} // namespace snug

#endif // SNUG_ANALYSIS_GRAPH_MINCUT_H
