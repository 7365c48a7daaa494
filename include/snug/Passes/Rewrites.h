//===- Rewrites.h - Rewrites that several stages use ------------*- C++ -*-===//

#ifndef SNUG_PASSES_REWRITES_H
#define SNUG_PASSES_REWRITES_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"

namespace snug {

/// Applies `patterns` and all folders, then merges equal ops.
void foldAndMerge(mlir::Operation *op, mlir::RewritePatternSet patterns);

mlir::Value createEmptyLike(mlir::OpBuilder &builder, mlir::Value tensor);

/// The elements of `tensor` in `shape`, through a collapse and an expansion.
mlir::Value createReshape(mlir::OpBuilder &builder, mlir::Location location,
                          mlir::Value tensor, llvm::ArrayRef<int64_t> shape);

/// Gives each used result of a `linalg.generic` an op of its own, which keeps
/// only the other outputs that it depends on, as an argmax does on its maximum.
void separateResults(mlir::Block &block);

/// Erases the constants that nothing loads.
void eraseUnusedConstants(mlir::ModuleOp module);

} // namespace snug

#endif // SNUG_PASSES_REWRITES_H
