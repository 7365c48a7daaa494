//===- Bodies.h - The straight-line parts of an entry point -----*- C++ -*-===//

#ifndef SNUG_ANALYSIS_GRAPH_BODIES_H
#define SNUG_ANALYSIS_GRAPH_BODIES_H

#include "snug/Dialect/Snug.h"

namespace snug {

/// The block of `function` and those of its loops and branches, outer ones
/// first. None for a function that is external or has several blocks.
llvm::SmallVector<mlir::Block *> getBodies(mlir::func::FuncOp function);
llvm::SmallVector<mlir::Block *> getBodies(mlir::ModuleOp module);

/// A tensor whose buffer outlives a body, which gives it a new value: a state
/// that is stored, or an output of a loop or a branch.
struct Variable {
  /// Null for a state that is not loaded.
  mlir::Value old;
  mlir::OpOperand *next;
};

llvm::SmallVector<Variable> getVariables(mlir::Block &body);

/// Whether the results of `op` are in memory without a new dispatch.
bool hasStoredResults(mlir::Operation *op);

/// Whether the caller reads the operands of `op` when the run has ended.
bool deliversOperands(mlir::Operation *op);

/// Whether `value` is an argument that the caller gives away.
bool isDonated(mlir::Value value);

} // namespace snug

#endif // SNUG_ANALYSIS_GRAPH_BODIES_H
