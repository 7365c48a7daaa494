//===- Scatters.h - Other dialects' scatters as snug.scatter ----*- C++ -*-===//

#ifndef SNUG_PASSES_INPUT_SCATTERS_H
#define SNUG_PASSES_INPUT_SCATTERS_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/Value.h"

namespace snug {

/// Writes slices into `destination`, each from the coordinates of its first
/// element.
struct SliceScatter {
  /// The result. `combiner` takes (old, update), and may be empty; it is moved.
  mlir::Value create(mlir::ImplicitLocOpBuilder &builder,
                     mlir::Region &combiner) const;

  mlir::Value destination;
  /// The slices, one after another, each of `sliceShape`.
  mlir::Value slices;
  llvm::SmallVector<int64_t> sliceShape;
  /// For each slice, a coordinate along each of `dims`. The others are 0.
  mlir::Value coordinates;
  llvm::ArrayRef<int64_t> dims;
  /// A negative coordinate counts from the end, as in PyTorch.
  bool wrapsNegative = false;
};

} // namespace snug

#endif // SNUG_PASSES_INPUT_SCATTERS_H
