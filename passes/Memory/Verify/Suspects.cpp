//===- Suspects.cpp - Rule out most buffers before searching paths --------===//
// The nodes are ranked so that no path descends, with one rank for each cycle.
// A buffer that meets no other in both ranks and bytes cannot be part of an
// overlap. In straight code that is nearly all of them, however long they live.
// Weakness: within one loop, all buffers that share bytes are suspects.
//===----------------------------------------------------------------------===//

#include "FlowGraph.h"

#include <map>

using namespace mlir;
using namespace snug::verify;

/// Kosaraju's algorithm, which finds the components in topological order.
static std::vector<unsigned> rankNodes(const FlowGraph &graph) {
  std::vector<unsigned> finished, nextEdge(graph.nodes.size()), stack;
  std::vector<bool> isSeen(graph.nodes.size());
  auto push = [&](unsigned number, bool mark) {
    if (isSeen[number] != mark)
      stack.push_back(number);
    isSeen[number] = mark;
  };
  for (unsigned start : llvm::seq<unsigned>(graph.nodes.size())) {
    for (push(start, true); !stack.empty();) {
      unsigned number = stack.back();
      if (ArrayRef next = graph.nodes[number].successors;
          nextEdge[number] < next.size()) {
        push(next[nextEdge[number]++], true);
        continue;
      }
      finished.push_back(number);
      stack.pop_back();
    }
  }
  std::vector<unsigned> ranks(graph.nodes.size());
  for (auto [rank, start] : llvm::enumerate(llvm::reverse(finished))) {
    for (push(start, false); !stack.empty();) {
      unsigned number = stack.back();
      stack.pop_back();
      ranks[number] = rank;
      for (unsigned previous : graph.nodes[number].predecessors)
        push(previous, false);
    }
  }
  return ranks;
}

namespace {
struct RankSpan {
  unsigned first = UINT_MAX;
  unsigned last = 0;
  Name name = noName;
  const Buffer *buffer = nullptr;

  void cover(unsigned from, unsigned to) {
    first = std::min(first, from);
    last = std::max(last, to);
  }
};

/// Disjoint runs of an arena's bytes, by their end, and who holds each longest.
using Holdings = std::map<int64_t, std::pair<int64_t, const RankSpan *>>;
} // namespace

/// Spans must arrive by rising first rank. Runs that clash are joined, which
/// can only add suspects.
static void addHolding(Holdings &holdings, const RankSpan &span,
                       DenseSet<Name> &suspects) {
  ByteRange bytes = span.buffer->bytes;
  const RankSpan *longest = &span;
  auto run = holdings.upper_bound(bytes.begin);
  while (run != holdings.end() && run->second.first < bytes.end) {
    auto [begin, holder] = run->second;
    if (holder->last >= span.first) {
      suspects.insert(holder->name);
      suspects.insert(span.name);
      bytes = {std::min(bytes.begin, begin), std::max(bytes.end, run->first)};
      longest = holder->last > longest->last ? holder : longest;
    }
    run = holdings.erase(run);
  }
  holdings[bytes.end] = {bytes.begin, longest};
}

DenseSet<Name> snug::verify::findSuspects(const FlowGraph &graph,
                                          const Plan &plan) {
  std::vector<unsigned> ranks = rankNodes(graph);
  DenseMap<Name, RankSpan> uses;
  for (auto [node, rank] : llvm::zip(graph.nodes, ranks))
    for (Name name : node.accessed)
      uses[name].cover(rank, rank);

  MoveTargets targets(graph);
  DenseSet<Name> suspects;
  std::vector<RankSpan> spans;
  for (auto [node, rank] : llvm::zip(graph.nodes, ranks)) {
    if (!node.created || node.created->bytes.empty())
      continue;
    RankSpan span = {.name = node.defined[0], .buffer = node.created};
    SetVector<Name> names = targets.follow(span.name);
    for (Name name : names)
      span.cover(uses[name].first, uses[name].last);
    // Under another name, it may meet itself in the next iteration.
    if (!plan.calleeBuffers.empty() ||
        (names.size() > 1 && ranks[node.successors.front()] == rank))
      suspects.insert(span.name);
    if (span.first <= span.last)
      spans.push_back(span);
  }
  llvm::stable_sort(spans, [](const RankSpan &left, const RankSpan &right) {
    return left.first < right.first;
  });
  DenseMap<Value, Holdings> holdings;
  for (const RankSpan &span : spans)
    addHolding(holdings[span.buffer->arena], span, suspects);

  for (Name name : llvm::to_vector(suspects))
    suspects.insert_range(targets.follow(name));
  return suspects;
}
