//===- Forwarding.h - Values that control flow passes on --------*- C++ -*-===//

#ifndef SNUG_ANALYSIS_BUFFERS_FORWARDING_H
#define SNUG_ANALYSIS_BUFFERS_FORWARDING_H

#include "mlir/IR/Operation.h"

namespace snug {

enum class RegionOrder {
  /// One region runs at a time, along the edges of `RegionBranchOpInterface`.
  Sequential,
  /// The regions may run in any order, or at once, but end before the op does.
  Enclosed,
  /// The regions may still run after the op, as those of `async.execute` do.
  Unknown,
};

RegionOrder getRegionOrder(mlir::Operation *op);

/// The block arguments and results that a branch, or an op or terminator of
/// sequential regions, may set to `operand`. Empty for any other use.
llvm::SmallVector<mlir::Value> getForwardedValues(mlir::OpOperand &operand);

} // namespace snug

#endif // SNUG_ANALYSIS_BUFFERS_FORWARDING_H
