//===- BufferLiveness.h - When a buffer's bytes matter ----------*- C++ -*-===//

#ifndef SNUG_ANALYSIS_BUFFERS_BUFFERLIVENESS_H
#define SNUG_ANALYSIS_BUFFERS_BUFFERLIVENESS_H

#include "snug/Analysis/Buffers/BufferFlow.h"
#include "snug/Analysis/Buffers/StepRange.h"

#include <vector>

namespace snug {

struct BufferLife {
  /// Covers each step that touches the buffer, and every path between two.
  StepRange steps;
  /// The values through which, as the allocation runs again in a loop, the
  /// buffers that it made earlier are still needed.
  llvm::SetVector<mlir::Value> carriers;
  /// For each rival, the values through which the buffer is needed as that
  /// rival runs.
  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<mlir::Value, 1>>
      holdersAtRival;
};

/// The control flow of a function as one graph of steps, numbered in the order
/// of the text. An op whose regions are not sequential is a single step.
class BufferLiveness {
public:
  explicit BufferLiveness(mlir::Region &body);

  /// `trace` must start at an op in sequential regions only, and not escape.
  /// `rivals` are such ops too.
  BufferLife computeLife(const BufferTrace &trace,
                         llvm::ArrayRef<mlir::Operation *> rivals);

private:
  using Step = uint32_t;
  struct Edges {
    llvm::SmallVector<Step, 1> predecessors;
    llvm::SmallVector<Step, 1> successors;
  };
  /// A set of steps that is emptied in constant time.
  class StepSet {
  public:
    void clear(size_t stepCount);
    bool insert(Step step) { return std::exchange(marks[step], mark) != mark; }
    bool contains(Step step) const { return marks[step] == mark; }

  private:
    std::vector<uint64_t> marks;
    uint64_t mark = 0;
  };

  Step addStep();
  void addEdge(Step from, Step to);
  void number(mlir::Region &region);
  void connect(mlir::Region &region);
  void connectBranches(mlir::Operation &op);
  Step getDefinitionStep(mlir::Value value) const;
  llvm::SmallVector<Step>
  findStepsBeforeUses(mlir::Value holder,
                      llvm::ArrayRef<mlir::OpOperand *> uses);
  StepRange spanTouchedSteps(const BufferTrace &trace, Step allocation,
                             bool carried);

  std::vector<Edges> graph;
  /// Where an op uses its operands, and where it defines its results. The two
  /// differ for an op with sequential regions.
  llvm::DenseMap<mlir::Operation *, std::pair<Step, Step>> opSteps;
  /// Where a block defines its arguments.
  llvm::DenseMap<mlir::Block *, Step> blockSteps;
  StepSet needed;
  StepSet visited;
};

} // namespace snug

#endif // SNUG_ANALYSIS_BUFFERS_BUFFERLIVENESS_H
