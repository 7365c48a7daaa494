//===- StripOffsets.cpp - Let masked strips share a kernel ----------------===//

#include "StripOffsets.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "snug/Transforms/Rewrites.h"

using namespace mlir;
using namespace snug;

Value snug::appendInput(DispatchOp op, Value tensor) {
  Value argument = op.getBody().insertArgument(
      op.getInputs().size(), tensor.getType(), tensor.getLoc());
  op.getInputsMutable().append(tensor);
  return argument;
}

/// Rewrites `op` as a sum and returns its constant, if all that it does is to
/// shift an index for comparisons. An address stays open to analysis.
static Value splitShift(affine::AffineApplyOp op) {
  auto sum = dyn_cast<AffineBinaryOpExpr>(op.getMap().getResult(0));
  if (!sum || sum.getKind() != AffineExprKind::Add ||
      op->getNumOperands() != 1 ||
      !isa<AffineDimExpr, AffineSymbolExpr>(sum.getLHS()) ||
      !isa<AffineConstantExpr>(sum.getRHS()) ||
      !llvm::all_of(op->getUsers(), llvm::IsaPred<arith::CmpIOp>))
    return nullptr;
  IRRewriter rewriter(op);
  Value shift = arith::ConstantIndexOp::create(
      rewriter, op.getLoc(), cast<AffineConstantExpr>(sum.getRHS()).getValue());
  rewriter.replaceOpWithNewOp<arith::AddIOp>(op, op->getOperand(0), shift);
  return shift;
}

void snug::moveOffsetsOut(DispatchOp op, SmallVector<Value> offsets,
                          SymbolTable &symbols) {
  op.walk([&](affine::AffineApplyOp shifted) {
    if (Value shift = splitShift(shifted))
      offsets.push_back(shift);
  });
  if (offsets.empty())
    return;
  SmallVector<int32_t> numbers = llvm::map_to_vector(offsets, [](Value offset) {
    return int32_t(*getConstantIntValue(offset));
  });
  ImplicitLocOpBuilder builder(op.getLoc(), op.getContext());
  DenseIntElementsAttr value = builder.getI32TensorAttr(numbers);
  auto constant = ConstantOp::create(
      builder, "offsets", cast<RankedTensorType>(value.getType()), value);
  symbols.insert(constant, op->getParentOfType<func::FuncOp>()->getIterator());
  builder.setInsertionPoint(op);
  Value table = appendInput(op, createLoad(builder, op.getLoc(), constant));

  builder.setInsertionPointToStart(&op.getBody().front());
  for (auto [position, offset] : llvm::enumerate(offsets)) {
    Value index = arith::ConstantIndexOp::create(builder, position);
    offset.replaceAllUsesWith(arith::IndexCastOp::create(
        builder, builder.getIndexType(),
        tensor::ExtractOp::create(builder, table, index)));
  }
  for (Value offset : offsets)
    offset.getDefiningOp()->erase();
}
