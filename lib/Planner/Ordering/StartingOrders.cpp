//===- StartingOrders.cpp - Orders made in one pass -----------------------===//
// Depth first finishes one operand before it starts the next, and so computes
// nothing early, but it runs late what would free memory. List scheduling has
// the opposite habits. Each list schedule therefore follows a depth-first order
// and departs from it only for ops that free at least what they allocate.
// Cost: O(e log e) for e dependences.
//===----------------------------------------------------------------------===//

#include "StartingOrders.h"

#include "../Problem.h"

#include <set>

namespace snug::planner {

/// How much more memory each op's subtree needs than it leaves behind, as if
/// the graph were a tree. Operands with the most to spare go first.
static std::vector<double> estimateTransientBytes(const OpGraph &graph) {
  std::vector<double> kept(graph.ops.size()), transient(graph.ops.size());
  for (uint32_t index = 0; index < graph.ops.size(); ++index) {
    const OpGraph::Op &op = graph.ops[index];
    for (uint32_t tensor : op.tensors)
      if (graph.tensors[tensor].users.front() == index)
        kept[index] += double(graph.tensors[tensor].sizeBytes);
    std::vector<uint32_t> operands = op.predecessors;
    std::sort(operands.begin(), operands.end(), [&](uint32_t a, uint32_t b) {
      return std::pair(-transient[a], a) < std::pair(-transient[b], b);
    });
    double held = 0, peak = 0;
    for (uint32_t operand : operands) {
      held += kept[operand];
      peak = std::max(peak, held + transient[operand]);
    }
    transient[index] = std::max(peak - kept[index], held);
  }
  return transient;
}

/// Visits the predecessors of each op, and the ops that have no successor, by
/// rising `key`.
template <typename Key>
static Order orderDepthFirst(const OpGraph &graph, Key key) {
  std::vector<std::pair<uint32_t, bool>> stack;
  auto push = [&](std::vector<uint32_t> ops) {
    std::sort(ops.begin(), ops.end(), [&](uint32_t a, uint32_t b) {
      return std::pair(key(a), a) > std::pair(key(b), b);
    });
    for (uint32_t op : ops)
      stack.emplace_back(op, false);
  };
  std::vector<uint32_t> sinks;
  for (uint32_t op = 0; op < graph.ops.size(); ++op)
    if (graph.ops[op].successors.empty())
      sinks.push_back(op);
  push(std::move(sinks));

  Order order;
  std::vector<bool> seen(graph.ops.size());
  while (!stack.empty()) {
    auto [op, operandsAreDone] = stack.back();
    stack.pop_back();
    if (operandsAreDone) {
      order.push_back(op);
    } else if (!seen[op]) {
      seen[op] = true;
      stack.emplace_back(op, true);
      push(graph.ops[op].predecessors);
    }
  }
  return order;
}

/// Follows `guide`, but runs an op as soon as that costs no memory afterwards.
static Order hoistFreeingOps(const OpGraph &graph, const Order &guide) {
  std::vector<uint32_t> rank(guide.size()), waitsFor, usersLeft;
  for (uint32_t position = 0; position < guide.size(); ++position)
    rank[guide[position]] = position;
  for (const OpGraph::Op &op : graph.ops)
    waitsFor.push_back(op.predecessors.size());
  for (const OpGraph::Tensor &tensor : graph.tensors)
    usersLeft.push_back(tensor.users.size());

  auto growsMemory = [&](uint32_t op) {
    uint64_t allocated = 0, freed = 0;
    for (uint32_t index : graph.ops[op].tensors) {
      const OpGraph::Tensor &tensor = graph.tensors[index];
      if (!tensor.liveAtStart && usersLeft[index] == tensor.users.size())
        allocated += tensor.sizeBytes;
      if (!tensor.liveAtEnd && usersLeft[index] == 1)
        freed += tensor.sizeBytes;
    }
    return allocated > freed;
  };
  std::set<std::pair<bool, uint32_t>> ready;
  std::vector<bool> done(guide.size());
  auto offer = [&](uint32_t op) {
    if (done[op] || waitsFor[op] != 0)
      return;
    ready.erase({true, rank[op]});
    ready.emplace(growsMemory(op), rank[op]);
  };
  for (uint32_t op : guide)
    offer(op);

  Order order;
  while (!ready.empty()) {
    uint32_t op = guide[ready.extract(ready.begin()).value().second];
    order.push_back(op);
    done[op] = true;
    for (uint32_t tensor : graph.ops[op].tensors)
      if (--usersLeft[tensor] == 1)
        for (uint32_t user : graph.tensors[tensor].users)
          offer(user);
    for (uint32_t successor : graph.ops[op].successors) {
      --waitsFor[successor];
      offer(successor);
    }
  }
  return order;
}

std::vector<Order> makeStartingOrders(const OpGraph &graph) {
  std::vector<double> transient = estimateTransientBytes(graph);
  Order given(graph.ops.size());
  std::iota(given.begin(), given.end(), 0U);
  std::vector<Order> orders = {
      given, orderDepthFirst(graph, [](uint32_t op) { return op; }),
      orderDepthFirst(graph, [](uint32_t op) { return ~op; }),
      orderDepthFirst(graph, [&](uint32_t op) { return -transient[op]; })};
  for (size_t index = 0, count = orders.size(); index < count; ++index)
    orders.push_back(hoistFreeingOps(graph, orders[index]));
  return orders;
}

} // namespace snug::planner
