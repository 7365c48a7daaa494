//===- Reductions.h - Sums, products and contractions -----------*- C++ -*-===//

#ifndef SNUG_ANALYSIS_INDEX_REDUCTIONS_H
#define SNUG_ANALYSIS_INDEX_REDUCTIONS_H

#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/Snug.h"

namespace snug {

/// The most iterations that one invocation spends on one reduction. Debian's
/// lavapipe silently ends a shader's loops after 65,535 in all, exit tests
/// included; this leaves room for those and for a row kernel's several loops.
constexpr int64_t maxSerialIterations = 16384;

/// The one result of `op` that has users, which dispatch formation ensures.
mlir::OpResult getUsedResult(mlir::Operation *op);

/// Whether `op` is a `linalg.generic` that needs a loop for each element.
bool isReduction(mlir::Operation *op);

llvm::SmallVector<mlir::linalg::GenericOp> getReductions(mlir::Block &body);

/// A reduction whose terms may be combined in any order.
struct Accumulation {
  static std::optional<Accumulation> match(mlir::linalg::GenericOp op);
  /// As `match`, but whatever the loops and the type are.
  static std::optional<Accumulation> matchBody(mlir::linalg::GenericOp op);

  /// The op that joins a term to the running value.
  mlir::Operation *combiner;
  mlir::Value term;
  mlir::TypedAttr neutral;
};

/// The input that `factor` is, or is converted from; null if there is none.
mlir::OpOperand *getFactorInput(mlir::linalg::GenericOp op, mlir::Value factor);

/// A sum of products of two inputs, as in a matmul or a convolution.
struct Contraction {
  static std::optional<Contraction> match(mlir::linalg::GenericOp op);

  /// One of the two inputs.
  struct Side {
    mlir::OpOperand *operand;
    /// The value in the body that the product takes from it.
    mlir::Value factor;
    /// The output's loops that the other input does not depend on.
    llvm::SmallVector<unsigned> loops;
    int64_t size;
  };

  LoopNest nest;
  /// The output's loops that both inputs depend on.
  llvm::SmallVector<unsigned> batch;
  /// `columns` has the output's innermost dimension, if either has.
  Side rows, columns;
};

/// The terms of the body's reductions, and the elements that it yields.
int64_t countWork(mlir::Block &body);

} // namespace snug

#endif // SNUG_ANALYSIS_INDEX_REDUCTIONS_H
