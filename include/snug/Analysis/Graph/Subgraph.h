//===- Subgraph.h - What an op depends on -----------------------*- C++ -*-===//

#ifndef SNUG_ANALYSIS_GRAPH_SUBGRAPH_H
#define SNUG_ANALYSIS_GRAPH_SUBGRAPH_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SetVector.h"

namespace snug {

/// The operands of `op` and the values that its regions take from outside.
llvm::SetVector<mlir::Value> getUsedValues(mlir::Operation *op);

/// The ops that compute a value, and the values at which the search stopped.
/// Both are in the order of first need, so that equal computations give equal
/// lists however they were interleaved with others.
struct Subgraph {
  Subgraph(mlir::Value result, llvm::function_ref<bool(mlir::Value)> stopsAt);

  /// Clones the ops and returns the result's clone. `mapping` gives the inputs.
  mlir::Value clone(mlir::OpBuilder &builder, mlir::IRMapping mapping) const;

  mlir::Value result;
  llvm::SmallVector<mlir::Operation *> ops;
  llvm::SmallVector<mlir::Value> inputs;
};

/// Erases the ops of `block` that have neither users nor effects.
void eraseDeadOps(mlir::Block &block);
/// The same in each of `bodies`, last first, so that inner users go first.
void eraseDeadOps(llvm::ArrayRef<mlir::Block *> bodies);

/// Equal for regions that differ in locations alone.
llvm::hash_code hashRegion(mlir::Region &region);
bool areEqual(mlir::Region &left, mlir::Region &right);

} // namespace snug

#endif // SNUG_ANALYSIS_GRAPH_SUBGRAPH_H
