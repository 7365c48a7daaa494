//===- Pieces.h - The pieces of constants past the limit --------*- C++ -*-===//

#ifndef SNUG_PASSES_CONSTANTS_PIECES_H
#define SNUG_PASSES_CONSTANTS_PIECES_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "snug/Dialect/Snug.h"
#include "snug/Format/Target.h"

namespace snug {

/// Row-major positions, both included.
struct ElementRange {
  int64_t first, last;
};

/// A constant as rows, which are its inner dimensions, in pieces of whole rows.
struct Pieces {
  bool isInOne(ElementRange range) const {
    return getPiece(range.first) == getPiece(range.last);
  }
  int64_t getPiece(int64_t position) const {
    return position / (rowsPerPiece * mlir::ShapedType::getNumElements(
                                          mlir::ArrayRef(shape).drop_front()));
  }

  /// The number of rows, then the shape of one.
  llvm::SmallVector<int64_t> shape;
  int64_t rowsPerPiece;
  llvm::SmallVector<ConstantOp> constants;
};

class PieceTable {
public:
  /// Adds recipes for the pieces of each constant that `target` cannot bind.
  PieceTable(mlir::ModuleOp module, const Target &target);

  bool isEmpty() const { return pieces.empty(); }

  /// Null unless `op` loads such a constant.
  const Pieces *find(mlir::Operation *op) const;

  /// A tensor that equals `load` in `range`, and is made of pieces alone.
  mlir::Value createWindow(mlir::OpBuilder &builder, mlir::Value load,
                           ElementRange range) const;

private:
  llvm::DenseMap<mlir::Attribute, Pieces> pieces;
};

/// Takes each gather from a large constant out of `op`, as a chain of ops that
/// each read one piece.
void separateGathers(mlir::linalg::GenericOp op, const PieceTable &table);

} // namespace snug

#endif // SNUG_PASSES_CONSTANTS_PIECES_H
