//===- Needs.h - Which elements a run-time size leaves needed ---*- C++ -*-===//
// Goes backwards from a result to what it reads. A selection by `index < size`
// needs its first choice only below that size, and a read that is clamped to a
// size needs nothing past it. An index that is linear in a loop carries the
// loop's limit on to the operand. Whatever is not understood is needed whole,
// so the answer may be too much, but never too little.
//===----------------------------------------------------------------------===//

#ifndef SNUG_ANALYSIS_INDEX_NEEDS_H
#define SNUG_ANALYSIS_INDEX_NEEDS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "snug/Dialect/Snug.h"

namespace snug {

/// The indices below (`scale` * size + `offset`) / `divisor`, rounded down.
struct Limit {
  /// The tensor that holds the size, and the size's row-major position in it.
  mlir::Value holder;
  int64_t position = 0;
  int64_t scale = 1, offset = 0, divisor = 1;
};

/// An index is needed if it is within any of these. With none, every index is.
using Limits = llvm::SmallVector<Limit, 1>;
/// For each dimension of a tensor.
using Need = llvm::SmallVector<Limits, 4>;

/// What is needed of each tensor of one body that has a user.
class Needs {
public:
  void add(mlir::Value tensor, const Need &need);
  void addWhole(mlir::Value tensor);
  Need get(mlir::Value tensor) const;

  /// Adds what `op` reads. All users of its results have been added.
  void addOperands(mlir::Operation *op);

private:
  void addOperands(DispatchOp op);
  void addOperands(mlir::linalg::GenericOp op);
  bool addViewed(mlir::Operation *op);

  llvm::DenseMap<mlir::Value, Need> needs;
};

} // namespace snug

#endif // SNUG_ANALYSIS_INDEX_NEEDS_H
