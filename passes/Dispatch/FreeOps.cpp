//===- FreeOps.cpp - Ops that cost nothing to repeat ----------------------===//

#include "Fusion.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Analysis/Graph/Bodies.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Index/Reductions.h"
#include "snug/Dialect/Algorithms.h"
#include "snug/Dialect/Annotations.h"

using namespace mlir;
using namespace snug;

/// A tensor is worth computing in each reader if it is this many times as large
/// as its sources, and takes no more scalar ops than that.
constexpr int64_t minExpansion = 8;
constexpr size_t maxExpansionOps = 24;

static bool onlyMovesOrConverts(linalg::GenericOp op) {
  return op.getNumResults() == 1 && !isReduction(op) &&
         llvm::all_of(op.getBody()->without_terminator(), [](Operation &inner) {
           return isa<CastOpInterface, linalg::IndexOp, arith::ConstantOp>(
               inner);
         });
}

bool snug::isCheap(Operation *op) {
  auto generic = dyn_cast<linalg::GenericOp>(op);
  return generic && op->getNumResults() == 1 && !isReduction(op) &&
         llvm::all_of(
             generic.getBody()->without_terminator(),
             llvm::IsaPred<CastOpInterface, linalg::IndexOp, arith::ConstantOp,
                           arith::CmpIOp, arith::CmpFOp, arith::SelectOp,
                           arith::AndIOp, arith::OrIOp, arith::XOrIOp,
                           arith::AddIOp, arith::SubIOp, arith::MulIOp,
                           arith::AddFOp, arith::SubFOp, arith::MulFOp>);
}

bool FreeOps::expandsCheaply(Operation *op) {
  if (auto known = expansions.find(op); known != expansions.end())
    return known->second;
  if (!isCheap(op))
    return false;
  Value result = op->getResult(0);
  Subgraph subgraph(result, [&](Value value) {
    return value != result && !contains(value.getDefiningOp());
  });
  size_t scalarOps = 0;
  for (Operation *part : subgraph.ops)
    if (auto generic = dyn_cast<linalg::GenericOp>(part))
      scalarOps += generic.getBody()->getOperations().size() - 1;
  return expansions[op] = scalarOps <= maxExpansionOps &&
                          subgraph.inputs.size() <= 2 &&
                          llvm::all_of(subgraph.inputs, [&](Value source) {
                            return isa<TensorType>(source.getType()) &&
                                   countElements(source) * minExpansion <=
                                       countElements(result);
                          });
}

bool FreeOps::contains(Operation *op) {
  if (hasStoredResults(op) || isSweep(op) || op->getNumResults() == 0 ||
      stored.contains(op->getResult(0)))
    return false;
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (generic && (attr::widens.isOn(op) || attr::masks.isOn(op)))
    return true;
  if (generic && !onlyMovesOrConverts(generic))
    return expandsCheaply(op);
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
