//===- SizeBounds.cpp - The most that an index may be ---------------------===//
// Upstream's value bounds, and a few ops that it has no model for. The width of
// a type is no bound: it would make gigabytes of every size that was an i32.
//===----------------------------------------------------------------------===//

#include "snug/Analysis/Buffers/SizeBounds.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/ValueBoundsOpInterface.h"

using namespace mlir;
using namespace snug;

/// Solving takes time that grows steeply with the values involved.
constexpr unsigned maxValuesPerBound = 32;

static void addMissingModel(Value value, std::optional<int64_t> dim,
                            ValueBoundsConstraintSet &constraints) {
  Operation *op = value.getDefiningOp();
  if (dim) {
    // Planning turns allocations into views, and must not lose their sizes.
    ValueRange sizes;
    if (auto view = dyn_cast_if_present<memref::ViewOp>(op))
      sizes = view.getSizes();
    else if (auto alloc = dyn_cast_if_present<gpu::AllocOp>(op))
      sizes = alloc.getDynamicSizes();
    auto type = dyn_cast<MemRefType>(value.getType());
    if (!sizes.empty() && type.isDynamicDim(*dim))
      constraints.bound(value)[*dim] == sizes[type.getDynamicDimIndex(*dim)];
  } else if (isa_and_present<arith::MinSIOp, arith::MinUIOp>(op)) {
    for (Value limit : op->getOperands())
      if (isa<arith::MinSIOp>(op) || getConstantIntValue(limit) >= 0)
        constraints.bound(value) <= limit;
  } else if (isa_and_present<arith::RemSIOp, arith::RemUIOp>(op) &&
             getConstantIntValue(op->getOperand(1)) > 0) {
    constraints.bound(value) < op->getOperand(1);
  }
}

std::optional<int64_t> SizeBounds::findUpperBound(OpFoldResult size) {
  if (std::optional<int64_t> constant = getConstantIntValue(size))
    return constant;
  auto root = cast<Value>(size);
  if (!root.getType().isIndex())
    return std::nullopt;
  if (auto earlier = known.find(root); earlier != known.end())
    return earlier->second;

  unsigned visited = 0;
  auto shouldStop = [&](Value value, std::optional<int64_t> dim,
                        ValueBoundsConstraintSet &constraints) {
    if (std::optional<int64_t> bound = known.lookup(value))
      constraints.bound(value) <= *bound;
    if (++visited > maxValuesPerBound)
      return true;
    addMissingModel(value, dim, constraints);
    return false;
  };
  std::optional<int64_t> bound = ValueBoundsConstraintSet::computeConstantBound(
      presburger::BoundType::UB, root, shouldStop, /*closedUB=*/true);
  return known[root] = bound;
}
