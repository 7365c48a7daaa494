//===- OpGraph.cpp - A graph with its dependences spelled out -------------===//

#include "OpGraph.h"

#include "../Problem.h"

#include <cassert>

namespace snug::planner {

static void sortAndDropRepeats(std::vector<uint32_t> &values) {
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

static void append(std::vector<uint32_t> &to,
                   const std::vector<uint32_t> &from) {
  to.insert(to.end(), from.begin(), from.end());
}

OpGraph::OpGraph(const Graph &graph)
    : ops(graph.ops.size()), tensors(graph.tensorBytes.size()) {
  for (size_t tensor = 0; tensor < tensors.size(); ++tensor)
    tensors[tensor].sizeBytes = graph.tensorBytes[tensor];
  for (uint32_t tensor : graph.liveAtEnd)
    tensors[tensor].liveAtEnd = true;

  // The latest run of writers of each tensor, the readers that came before that
  // run, and the readers since. Older ones follow by transitivity.
  struct Accesses {
    std::vector<uint32_t> earlierReaders, writers, readers;
  };
  std::vector<Accesses> accesses(tensors.size());
  for (uint32_t index = 0; index < ops.size(); ++index) {
    const Graph::Op &given = graph.ops[index];
    Op &op = ops[index];
    op.predecessors = given.after;
    for (uint32_t tensor : given.reads) {
      append(op.predecessors, accesses[tensor].writers);
      accesses[tensor].readers.push_back(index);
    }
    for (uint32_t tensor : given.writes) {
      Accesses &seen = accesses[tensor];
      if (seen.writers.empty() && seen.readers.empty())
        tensors[tensor].liveAtStart = false;
      if (!seen.readers.empty())
        seen = {std::move(seen.readers), {}, {}};
      append(op.predecessors, seen.earlierReaders);
      seen.writers.push_back(index);
    }
    std::erase(op.predecessors, index);
    sortAndDropRepeats(op.predecessors);
    for (uint32_t predecessor : op.predecessors) {
      assert(predecessor < index && "the ops are not in a valid order");
      ops[predecessor].successors.push_back(index);
    }

    op.tensors = given.reads;
    append(op.tensors, given.writes);
    sortAndDropRepeats(op.tensors);
    for (uint32_t tensor : op.tensors)
      tensors[tensor].users.push_back(index);
    if (given.writes.size() == 1) {
      op.result = given.writes.front();
      op.mayOverwrite = given.mayOverwrite;
    }
  }
}

Profile::Profile(const OpGraph &graph, const Order &order)
    : born(graph.tensors.size(), int64_t(order.size())),
      dies(graph.tensors.size(), -1) {
  int64_t opCount = order.size();
  for (int64_t position = 0; position < opCount; ++position) {
    for (uint32_t tensor : graph.ops[order[position]].tensors) {
      born[tensor] = std::min(born[tensor], position);
      dies[tensor] = position;
    }
  }
  uint64_t live = 0;
  for (size_t index = 0; index < graph.tensors.size(); ++index) {
    const OpGraph::Tensor &tensor = graph.tensors[index];
    if (tensor.liveAtEnd)
      dies[index] = opCount;
    if (!tensor.liveAtStart)
      continue;
    born[index] = -1;
    peakBytes = addSaturating(peakBytes, tensor.sizeBytes);
    if (dies[index] >= 0)
      live = addSaturating(live, tensor.sizeBytes);
  }

  for (int64_t position = 0; position < opCount; ++position) {
    const OpGraph::Op &op = graph.ops[order[position]];
    uint64_t allocated = 0, freed = 0, reused = 0;
    for (uint32_t tensor : op.tensors) {
      uint64_t sizeBytes = graph.tensors[tensor].sizeBytes;
      if (born[tensor] == position)
        allocated = addSaturating(allocated, sizeBytes);
      if (dies[tensor] == position)
        freed += sizeBytes;
    }
    for (uint32_t tensor : op.mayOverwrite)
      if (dies[tensor] == position && born[op.result] == position)
        reused = std::max(reused, graph.tensors[tensor].sizeBytes);
    beforeBytes.push_back(live);
    duringBytes.push_back(
        addSaturating(live, allocated - std::min(allocated, reused)));
    peakBytes = std::max(peakBytes, duringBytes.back());
    live += allocated - freed;
  }
}

} // namespace snug::planner
