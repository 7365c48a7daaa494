//===- ElementIndex.h - Which element an op reads ---------------*- C++ -*-===//

#ifndef SNUG_ANALYSIS_INDEX_ELEMENTINDEX_H
#define SNUG_ANALYSIS_INDEX_ELEMENTINDEX_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "snug/Analysis/Index/IndexExpr.h"
#include "snug/Dialect/Views.h"

namespace snug {

mlir::ArrayRef<int64_t> getShape(mlir::Value tensor);
int64_t countElements(mlir::Value tensor);

/// A variable for each dimension.
Index addVariables(IndexPool &pool, mlir::ArrayRef<int64_t> shape);

Index applyMap(mlir::AffineMap map, mlir::ArrayRef<IndexExpr> loops);

/// For a reshape or a slice at static offsets, the element of its first operand
/// that is the result's element at `index`.
std::optional<Index> getViewSourceIndex(mlir::Operation *op,
                                        const Index &index);

/// Where the element at `index` of a slice lies in the whole.
Index addSliceIndex(Index offsets, mlir::ArrayRef<int64_t> strides,
                    const llvm::SmallBitVector &dropped, const Index &index);

/// How the loops of a `linalg.generic` relate to one of its results. The
/// iterator types play no part: the output's map alone says which iterations
/// meet in one element.
struct LoopNest {
  explicit LoopNest(mlir::OpResult result);

  /// Whether each element is written by exactly one iteration.
  bool isElementwise() const { return serial.empty() && isDense; }
  llvm::SmallVector<int64_t> getExtents(mlir::ArrayRef<unsigned> loops) const;
  int64_t countIterations(mlir::ArrayRef<unsigned> loops) const;

  /// The loops' values for the element at `index`; the serial ones are 0.
  Index getLoops(const Index &index) const;
  /// Sets `group` of `loops` from a row-major position among their iterations.
  void setLoops(Index &loops, mlir::ArrayRef<unsigned> group,
                const IndexExpr &position) const;

  mlir::linalg::GenericOp op;
  mlir::AffineMap outputMap;
  llvm::SmallVector<int64_t> extents;
  /// The loops that the element's index leaves open, outermost first. Those of
  /// a single iteration are left out.
  llvm::SmallVector<unsigned> serial;
  /// False if the output's map has other expressions than distinct loops, so
  /// that an iteration may write another element than the one asked for.
  bool isDense = true;
};

/// The position in memory that `tensor` at `index` comes from, if the ops back
/// to a block argument or a load only move elements.
std::optional<IndexExpr> tracePosition(mlir::Value tensor, const Index &index);

} // namespace snug

#endif // SNUG_ANALYSIS_INDEX_ELEMENTINDEX_H
