//===- MinCut.cpp - The cheapest nodes that cut a graph -------------------===//
// Each node becomes an edge with its cost as capacity, and Edmonds and Karp's
// shortest augmenting paths saturate the graph. Searching back from the sink
// makes the last, failed search mark the smallest sink side. One search feeds
// every source that it reaches, so independent chains cost one search in all.
//===----------------------------------------------------------------------===//

#include "snug/Analysis/Graph/MinCut.h"

#include <algorithm>

using namespace snug;

namespace {
class FlowGraph {
public:
  static constexpr unsigned sink = 0;
  static unsigned entryOf(unsigned node) { return 2 * node + 1; }
  static unsigned exitOf(unsigned node) { return 2 * node + 2; }

  explicit FlowGraph(const std::vector<CutNode> &nodes)
      : incoming(2 * nodes.size() + 1) {
    for (unsigned node = 0; node < nodes.size(); ++node) {
      addEdge(entryOf(node), exitOf(node), nodes[node].cost);
      if (nodes[node].isSink)
        addEdge(exitOf(node), sink, CutNode::uncuttable);
      for (unsigned successor : nodes[node].successors)
        addEdge(exitOf(node), entryOf(successor), CutNode::uncuttable);
    }
  }

  /// Finds, for each vertex, the first edge of a shortest open path to the
  /// sink.
  void searchFromSink() {
    pathEdge.assign(incoming.size(), unreached);
    pathEdge[sink] = 0;
    std::vector<unsigned> queue = {sink};
    for (size_t next = 0; next < queue.size(); ++next) {
      for (unsigned edge : incoming[queue[next]]) {
        unsigned from = edges[edge ^ 1].to;
        if (edges[edge].room > 0 && !reachesSink(from)) {
          pathEdge[from] = edge;
          queue.push_back(from);
        }
      }
    }
  }

  bool reachesSink(unsigned vertex) const {
    return pathEdge[vertex] != unreached;
  }

  void pushFlow(unsigned start) {
    uint64_t flow = CutNode::uncuttable;
    for (unsigned at = start; at != sink; at = edges[pathEdge[at]].to)
      flow = std::min(flow, edges[pathEdge[at]].room);
    for (unsigned at = start; at != sink; at = edges[pathEdge[at]].to) {
      edges[pathEdge[at]].room -= flow;
      edges[pathEdge[at] ^ 1].room += flow;
    }
  }

private:
  static constexpr unsigned unreached = ~0U;
  struct Edge {
    unsigned to;
    uint64_t room;
  };

  /// An edge's reverse is at the position with the low bit flipped.
  void addEdge(unsigned from, unsigned to, uint64_t capacity) {
    incoming[to].push_back(edges.size());
    edges.push_back({to, capacity});
    incoming[from].push_back(edges.size());
    edges.push_back({from, 0});
  }

  std::vector<Edge> edges;
  std::vector<std::vector<unsigned>> incoming;
  std::vector<unsigned> pathEdge;
};
} // namespace

std::vector<unsigned> snug::findMinCut(const std::vector<CutNode> &nodes) {
  FlowGraph graph(nodes);
  for (bool foundPath = true; foundPath;) {
    foundPath = false;
    graph.searchFromSink();
    for (unsigned node = 0; node < nodes.size(); ++node) {
      if (nodes[node].isSource && graph.reachesSink(FlowGraph::entryOf(node))) {
        graph.pushFlow(FlowGraph::entryOf(node));
        foundPath = true;
      }
    }
  }
  std::vector<unsigned> cut;
  for (unsigned node = 0; node < nodes.size(); ++node)
    if (graph.reachesSink(FlowGraph::exitOf(node)) &&
        !graph.reachesSink(FlowGraph::entryOf(node)))
      cut.push_back(node);
  return cut;
}
