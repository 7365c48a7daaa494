//===- SplitLoop.cpp - Cut a generic along one of its loops ---------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Transforms/Rewrites.h"

using namespace mlir;
using namespace snug;

/// A copy of `op` that runs iterations [start, start + size) of `loop`.
/// Upstream's tiling would refuse maps that are not monotonic.
static linalg::GenericOp cloneRange(OpBuilder &builder, linalg::GenericOp op,
                                    unsigned loop, int64_t start, int64_t size,
                                    ValueRange inits) {
  Location location = op.getLoc();
  AffineExpr dim = builder.getAffineDimExpr(loop);
  SmallVector<Value> operands;
  SmallVector<AffineMap> maps;
  for (OpOperand &operand : op->getOpOperands()) {
    AffineMap map = op.getMatchingIndexingMap(&operand);
    SmallVector<AffineExpr> exprs(map.getResults());
    SmallVector<int64_t> offsets(exprs.size()), sizes(op.getShape(&operand));
    for (auto [expr, offset, extent] : llvm::zip_equal(exprs, offsets, sizes)) {
      if (expr == dim)
        offset = start;
      else
        expr = expr.replace(dim, dim + start);
      // Loop bounds come from the operands that a loop indexes directly.
      if (expr == dim)
        extent = size;
    }
    maps.push_back(AffineMap::get(map.getNumDims(), 0, exprs, op.getContext()));
    Value whole = op.isDpsInit(&operand)
                      ? inits[operand.getOperandNumber() - op.getNumDpsInputs()]
                      : operand.get();
    operands.push_back(ArrayRef(sizes) == op.getShape(&operand)
                           ? whole
                           : createSlice<tensor::ExtractSliceOp>(
                                 builder, location, offsets, sizes, whole));
  }

  auto piece = cast<linalg::GenericOp>(builder.clone(*op));
  piece->setOperands(operands);
  for (auto [result, init] :
       llvm::zip_equal(piece.getResults(), piece.getOutputs()))
    result.setType(init.getType());
  piece.setIndexingMapsAttr(builder.getAffineMapArrayAttr(maps));
  piece.walk([&](linalg::IndexOp index) {
    if (index.getDim() != loop)
      return;
    OpBuilder inner(index->getNextNode());
    Value shifted = arith::AddIOp::create(
        inner, location, index,
        arith::ConstantIndexOp::create(inner, location, start));
    index.getResult().replaceAllUsesExcept(shifted, shifted.getDefiningOp());
  });
  return piece;
}

SmallVector<linalg::GenericOp>
snug::splitLoop(linalg::GenericOp op, unsigned loop, ArrayRef<int64_t> sizes) {
  OpBuilder builder(op);
  auto getResultDim = [&](OpResult result) {
    return op.getIndexingMapMatchingResult(result).getResultPosition(
        builder.getAffineDimExpr(loop));
  };
  bool isParallel = getResultDim(op->getOpResult(0)).has_value();
  SmallVector<linalg::GenericOp> parts;
  int64_t start = 0;
  for (int64_t size : sizes) {
    ValueRange inits = op.getOutputs();
    if (!isParallel && !parts.empty())
      inits = parts.back().getResults();
    parts.push_back(cloneRange(builder, op, loop, start, size, inits));
    start += size;
  }
  for (OpResult result : op.getResults()) {
    if (result.use_empty())
      continue;
    SmallVector<Value> pieces;
    for (linalg::GenericOp part : parts)
      pieces.push_back(part.getResult(result.getResultNumber()));
    result.replaceAllUsesWith(
        isParallel ? tensor::ConcatOp::create(builder, op.getLoc(),
                                              *getResultDim(result), pieces)
                   : pieces.back());
  }
  return parts;
}
