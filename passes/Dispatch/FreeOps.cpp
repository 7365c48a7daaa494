//===- FreeOps.cpp - Ops that cost nothing to repeat ----------------------===//

#include "Fusion.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Analysis/Bodies.h"
#include "snug/Analysis/Reductions.h"
#include "snug/Analysis/Slices.h"
#include "snug/Passes/Compression.h"

using namespace mlir;
using namespace snug;

static bool onlyMovesOrConverts(linalg::GenericOp op) {
  return op.getNumResults() == 1 && !isReduction(op) &&
         llvm::all_of(op.getBody()->without_terminator(), [](Operation &inner) {
           return isa<CastOpInterface, linalg::IndexOp, arith::ConstantOp>(
               inner);
         });
}

bool FreeOps::contains(Operation *op) {
  if (hasStoredResults(op) || op->getNumResults() == 0 ||
      stored.contains(op->getResult(0)))
    return false;
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (generic && op->hasAttr(widensAttrName))
    return true;
  if (generic && !onlyMovesOrConverts(generic))
    return false;
  if (!generic && !isa<tensor::ConcatOp, tensor::InsertSliceOp>(op))
    return true;
  return llvm::count_if(op->getOperands(), [&](Value operand) {
           return isa<TensorType>(operand.getType()) &&
                  !getSources(operand).empty();
         }) <= 1;
}

SmallVector<Value, 1> FreeOps::getSources(Value value) {
  if (auto known = sources.find(value); known != sources.end())
    return known->second;
  SetVector<Value> found;
  if (Operation *op = value.getDefiningOp(); op && contains(op))
    for (Value operand : getUsedValues(op))
      found.insert_range(getSources(operand));
  else
    found.insert(value);
  return sources[value] = SmallVector<Value, 1>(found.getArrayRef());
}

void FreeOps::markStored(Value value) {
  if (!contains(value.getDefiningOp()))
    return;
  stored.insert(value);
  sources.clear();
}
