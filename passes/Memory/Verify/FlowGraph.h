//===- FlowGraph.h - What a function does to its memrefs --------*- C++ -*-===//

#ifndef SNUG_PASSES_MEMORY_VERIFY_FLOWGRAPH_H
#define SNUG_PASSES_MEMORY_VERIFY_FLOWGRAPH_H

#include "Verify.h"
#include "llvm/ADT/SparseBitVector.h"

namespace snug::verify {

/// Stands for a memref and all its views and casts. Numbers start at 1.
using Name = unsigned;
constexpr Name noName = 0;

struct Move {
  Name from = noName;
  Name to = noName;
};

/// One event. It accesses names, makes a buffer, or moves names all at once.
struct FlowNode {
  mlir::Operation *op = nullptr;
  llvm::SmallVector<Name, 2> accessed;
  /// Those of them whose old contents no longer matter.
  llvm::SmallVector<Name, 1> overwritten;
  llvm::ArrayRef<Buffer> calleeBuffers;
  const Buffer *created = nullptr;
  llvm::SmallVector<Move, 1> moves;
  /// The names that stand for something else from here on.
  llvm::SmallVector<Name, 1> defined;
  llvm::SmallVector<unsigned, 1> successors;
  llvm::SmallVector<unsigned, 1> predecessors;
  /// The names that are used later.
  llvm::SparseBitVector<> liveAfter;
};

/// The control flow of a function, with its regions flattened.
struct FlowGraph {
  std::vector<FlowNode> nodes;
  llvm::DenseMap<mlir::Value, Name> names;
};

FlowGraph buildFlowGraph(mlir::func::FuncOp function, const Plan &plan,
                         const ReturnedArguments &returned,
                         mlir::SymbolTableCollection &symbols);

/// Where the moves of a graph lead.
class MoveTargets {
public:
  explicit MoveTargets(const FlowGraph &graph);

  /// `name`, and all names that it may be moved to.
  llvm::SetVector<Name> follow(Name name) const;

private:
  llvm::DenseMap<Name, llvm::SmallVector<Name>> targets;
};

/// The names of all buffers that may be part of an overlap, and of some others.
llvm::DenseSet<Name> findSuspects(const FlowGraph &graph, const Plan &plan);

/// Fills in `liveAfter`, for the `wanted` names.
void findLiveNames(FlowGraph &graph, const llvm::DenseSet<Name> &wanted);

} // namespace snug::verify

#endif // SNUG_PASSES_MEMORY_VERIFY_FLOWGRAPH_H
