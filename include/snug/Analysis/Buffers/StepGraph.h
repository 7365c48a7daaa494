//===- StepGraph.h - Control flow as a graph of steps -----------*- C++ -*-===//

#ifndef SNUG_ANALYSIS_BUFFERS_STEPGRAPH_H
#define SNUG_ANALYSIS_BUFFERS_STEPGRAPH_H

#include "mlir/IR/Operation.h"
#include "snug/Analysis/Buffers/StepRange.h"

#include <vector>

namespace snug {

/// Steps, as ranges that are in order and do not touch.
class StepSet {
public:
  StepSet() = default;
  explicit StepSet(llvm::SmallVector<StepRange> anyRanges);

  /// The range that holds `step`, or null.
  const StepRange *find(uint32_t step) const;

  llvm::SmallVector<StepRange, 1> ranges;
};

/// Steps are numbered in the order of the text. An op whose regions are not
/// sequential is a single step.
class StepGraph {
public:
  using Step = uint32_t;

  explicit StepGraph(mlir::Region &body);

  /// False inside an op that is a single step.
  bool hasOwnStep(mlir::Operation *op) const { return opSteps.contains(op); }
  /// Where `op` uses its operands.
  Step getUseStep(mlir::Operation *op) const;
  Step getDefinitionStep(mlir::Value value) const;

  /// The steps on paths to `ends`, back to the first of the sorted `barriers`.
  StepSet walkBack(llvm::SmallVector<Step> ends, llvm::ArrayRef<Step> barriers);
  /// The steps on paths from `starts` that stay `within`, and avoid `barrier`.
  StepSet walkOn(llvm::SmallVector<Step> starts, const StepSet &within,
                 std::optional<Step> barrier);

private:
  struct Node {
    llvm::SmallVector<Step, 1> predecessors;
    llvm::SmallVector<Step, 1> successors;
    /// Its place in `levels`, if the step before leads to it.
    std::optional<uint32_t> level;
    uint64_t lastWalk = 0;
  };

  Step addStep();
  void addEdge(Step from, Step to);
  void number(mlir::Region &region);
  void connect(mlir::Region &region);
  void connectBranches(mlir::Operation &op);
  void findLevels();

  std::vector<Node> nodes;
  /// Where an op uses its operands, and where it defines its results. The two
  /// differ for an op with sequential regions.
  llvm::DenseMap<mlir::Operation *, std::pair<Step, Step>> opSteps;
  /// Where a block defines its arguments.
  llvm::DenseMap<mlir::Block *, Step> blockSteps;
  /// From one step of a level up to another, control enters only at the first
  /// and leaves only to the second.
  std::vector<llvm::SmallVector<Step, 2>> levels;
  uint64_t walkCount = 0;
};

} // namespace snug

#endif // SNUG_ANALYSIS_BUFFERS_STEPGRAPH_H
