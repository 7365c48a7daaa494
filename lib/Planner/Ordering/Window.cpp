//===- Window.cpp - Reorder a few neighbouring ops exactly ----------------===//
// The bytes live between two ops depend only on the set of finished ops, so
// dynamic programming visits each set once, by rising size. Cost: the number of
// ops times the width. Weakness: past the width, only the sets with the fewest
// live bytes survive, and the answer is no longer exact.
//===----------------------------------------------------------------------===//

#include "Window.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace snug::planner {

Window::Window(const OpGraph &graph, const Order &order, const Profile &profile,
               size_t begin, size_t end)
    : startBytes(profile.beforeBytes[begin]) {
  std::map<uint32_t, OpSet> bitOfOp, usersOfTensor;
  for (size_t position = begin; position < end; ++position) {
    OpSet bit = OpSet(1) << (position - begin);
    bitOfOp[order[position]] = bit;
    for (uint32_t tensor : graph.ops[order[position]].tensors)
      usersOfTensor[tensor] |= bit;
  }
  for (size_t position = begin; position < end; ++position) {
    Op &op = ops.emplace_back();
    op.index = order[position];
    const OpGraph::Op &source = graph.ops[op.index];
    for (uint32_t predecessor : source.predecessors)
      if (auto inside = bitOfOp.find(predecessor); inside != bitOfOp.end())
        op.predecessors |= inside->second;
    for (uint32_t tensor : source.tensors)
      op.uses.push_back({graph.tensors[tensor].sizeBytes,
                         usersOfTensor[tensor] & ~bitOfOp[op.index],
                         profile.born[tensor] >= int64_t(begin),
                         profile.dies[tensor] < int64_t(end),
                         std::ranges::count(source.mayOverwrite, tensor) != 0});
  }
}

void Window::expand(std::span<const State> layer, uint32_t parent,
                    uint64_t limitBytes, std::vector<State> &next) const {
  const State &state = layer[parent];
  size_t firstChild = next.size();
  for (uint32_t index = 0; index < ops.size(); ++index) {
    OpSet bit = OpSet(1) << index;
    if ((state.finished & bit) || (ops[index].predecessors & ~state.finished))
      continue;
    uint64_t allocated = 0, freed = 0, reused = 0;
    for (const Use &use : ops[index].uses) {
      if (use.bornInside && !(use.otherUsers & state.finished))
        allocated += use.sizeBytes;
      if (!use.diesInside || (use.otherUsers & ~state.finished))
        continue;
      freed += use.sizeBytes;
      if (use.mayBeOverwritten)
        reused = std::max(reused, use.sizeBytes);
    }
    uint64_t during = state.liveBytes + allocated - std::min(allocated, reused);
    if (during >= limitBytes)
      continue;
    // An op that fits and leaves no more memory live can only help those after
    // it, so nothing else need be tried first.
    bool isFree = allocated <= freed;
    if (isFree)
      next.resize(firstChild);
    next.push_back({state.finished | bit, state.liveBytes + allocated - freed,
                    std::max(state.peakBytes, during), parent, index});
    if (isFree)
      return;
  }
}

Window::SearchResult Window::findOrderBelow(uint64_t limitBytes,
                                            size_t width) const {
  SearchResult outcome;
  std::vector<std::vector<State>> layers = {{{0, startBytes, 0, 0, 0}}};
  std::vector<State> next;
  while (layers.size() <= ops.size()) {
    next.clear();
    for (uint32_t parent = 0; parent < layers.back().size(); ++parent)
      expand(layers.back(), parent, limitBytes, next);
    outcome.steps += layers.back().size() + next.size();
    if (next.empty())
      return outcome;

    std::sort(next.begin(), next.end(), [](const State &a, const State &b) {
      return std::tie(a.liveBytes, a.finished, a.peakBytes, a.parent) <
             std::tie(b.liveBytes, b.finished, b.peakBytes, b.parent);
    });
    auto end = std::unique(next.begin(), next.end(),
                           [](const State &a, const State &b) {
                             return a.finished == b.finished;
                           });
    if (size_t(end - next.begin()) > width) {
      outcome.exhaustive = false;
      end = next.begin() + width;
    }
    layers.emplace_back(next.begin(), end);
  }

  outcome.order.resize(ops.size());
  for (size_t count = ops.size(), index = 0; count > 0; --count) {
    const State &state = layers[count][index];
    outcome.order[count - 1] = ops[state.op].index;
    index = state.parent;
  }
  return outcome;
}

} // namespace snug::planner
