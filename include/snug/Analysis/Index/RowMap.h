//===- RowMap.h - Follow a reduction to its consumers -----------*- C++ -*-===//
// Each element of a dispatch's first reduction starts a row. A consumer can
// join the dispatch if each of its elements needs only one row, so that the
// invocations which computed that row can finish it.
//===----------------------------------------------------------------------===//

#ifndef SNUG_ANALYSIS_INDEX_ROWMAP_H
#define SNUG_ANALYSIS_INDEX_ROWMAP_H

#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/Snug.h"

namespace snug {

class RowMap {
public:
  /// What a coordinate adds to the row: `coordinate / group * stride`. The
  /// channels of a group norm share a row, as does a whole dimension of
  /// columns.
  struct Digit {
    int64_t group, stride;
  };

  explicit RowMap(mlir::linalg::GenericOp reduction);

  /// Follows the first of `reductions`, in a formed body, to all that depends
  /// on it. None if that leaves out another of them or a result, or mixes rows.
  static std::optional<RowMap>
  ofBody(mlir::Block &body, llvm::ArrayRef<mlir::linalg::GenericOp> reductions);

  /// Adds the result of `op`, which uses a value in the map, unless one of its
  /// elements depends on several rows.
  bool extend(mlir::Operation *op);

  bool contains(mlir::Value tensor) const { return digits.contains(tensor); }
  int64_t getRowCount() const { return rowCount; }
  /// How many elements of `tensor` belong to each row.
  int64_t getColumnCount(mlir::Value tensor) const;

  IndexExpr getRow(mlir::Value tensor, const Index &index) const;
  Index getIndex(mlir::Value tensor, const IndexExpr &row,
                 const IndexExpr &column = 0) const;

private:
  std::optional<IndexExpr> getGenericRow(mlir::OpResult result,
                                         const Index &index,
                                         IndexPool &pool) const;

  int64_t rowCount;
  /// One for each dimension. An element's row is their sum.
  llvm::DenseMap<mlir::Value, llvm::SmallVector<Digit>> digits;
};

} // namespace snug

#endif // SNUG_ANALYSIS_INDEX_ROWMAP_H
