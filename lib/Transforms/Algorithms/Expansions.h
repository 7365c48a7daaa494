//===- Expansions.h - The results of each algorithm, anew -------*- C++ -*-===//

#ifndef SNUG_LIB_TRANSFORMS_ALGORITHMS_EXPANSIONS_H
#define SNUG_LIB_TRANSFORMS_ALGORITHMS_EXPANSIONS_H

#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/Algorithms.h"
#include "snug/Transforms/Rewrites.h"
#include "snug/Transforms/Scalar/ArithValue.h"

namespace snug {

using Tensors = llvm::SmallVector<mlir::Value, 2>;

Tensors expand(mlir::ImplicitLocOpBuilder &builder, ScanOp op);
Tensors expand(mlir::ImplicitLocOpBuilder &builder, SortOp op,
               const Target &target);
Tensors expand(mlir::ImplicitLocOpBuilder &builder, TopKOp op,
               const Target &target);
Tensors expand(mlir::ImplicitLocOpBuilder &builder, FftOp op);
Tensors expand(mlir::ImplicitLocOpBuilder &builder, RandomOp op);

/// Rewrites an algorithm, if need be, so that each line can fit a binding.
void shortenLines(mlir::Operation *op, const Target &target);

/// Records of the i32 `keys`, in ascending runs of `run`: a power of two, or
/// at least the whole line.
mlir::Value sortKeys(mlir::ImplicitLocOpBuilder &builder, mlir::Value keys,
                     unsigned axis, int64_t run, const Target &target);

/// From `loops` loops to the first `rank` of them, and then the number `word`.
mlir::AffineMap getWordMap(mlir::Builder &builder, unsigned loops,
                           unsigned rank, int64_t word);

/// The position in `loop` of the generic that is being built, as an i32.
ArithValue getLoopIndex(mlir::ImplicitLocOpBuilder &body, unsigned loop);

} // namespace snug

#endif // SNUG_LIB_TRANSFORMS_ALGORITHMS_EXPANSIONS_H
