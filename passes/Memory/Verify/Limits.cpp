//===- Limits.cpp - The most that each dynamic size may be ----------------===//
// The planner's bounds are not trusted, so they are derived again. Each search
// may look at more values than the planner's, and so is at least as tight.
//===----------------------------------------------------------------------===//

#include "Verify.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/ValueBoundsOpInterface.h"

using namespace mlir;
using namespace snug::verify;

static ValueRange getSizeOperands(Operation *op) {
  return TypeSwitch<Operation *, ValueRange>(op)
      .Case([](memref::ViewOp view) { return view.getSizes(); })
      .Case<memref::AllocOp, gpu::AllocOp>(
          [](auto alloc) { return alloc.getDynamicSizes(); })
      .Default(ValueRange());
}

/// States what upstream does not know of `result`.
static void constrain(OpResult result, std::optional<int64_t> dim,
                      ValueBoundsConstraintSet &known) {
  Operation *op = result.getOwner();
  if (dim) {
    ValueRange sizes = getSizeOperands(op);
    auto type = dyn_cast<MemRefType>(result.getType());
    if (!sizes.empty() && type.isDynamicDim(*dim))
      known.bound(result)[*dim] == sizes[type.getDynamicDimIndex(*dim)];
    return;
  }
  for (OpOperand &operand : op->getOpOperands()) {
    int64_t constant = getConstantIntValue(operand.get()).value_or(-1);
    if (isa<arith::MinSIOp>(op) || (isa<arith::MinUIOp>(op) && constant >= 0))
      known.bound(result) <= operand.get();
    if (isa<arith::RemSIOp, arith::RemUIOp>(op) &&
        operand.getOperandNumber() == 1 && constant > 0)
      known.bound(result) < constant;
  }
}

Limits::Limits(func::FuncOp function) {
  function.walk([&](Operation *op) {
    for (Value size : getSizeOperands(op))
      find(size);
  });
}

std::optional<int64_t> Limits::find(OpFoldResult size) {
  auto index = dyn_cast<Value>(size);
  if (getConstantIntValue(size) || !index.getType().isIndex())
    return getConstantIntValue(size);
  if (limits.contains(index))
    return limits.at(index);
  int valuesLeft = 48;
  auto stops = [&](Value value, std::optional<int64_t> dim,
                   ValueBoundsConstraintSet &known) {
    if (std::optional<int64_t> earlier = limits.lookup(value))
      known.bound(value) <= *earlier;
    if (--valuesLeft >= 0 && isa<OpResult>(value))
      constrain(cast<OpResult>(value), dim, known);
    return valuesLeft < 0;
  };
  std::optional<int64_t> limit = ValueBoundsConstraintSet::computeConstantBound(
      presburger::BoundType::UB, index, stops, /*closedUB=*/true);
  return limits[index] = limit;
}

std::optional<int64_t> Limits::findSizeBytes(memref::ViewOp view) {
  MemRefType type = view.getType();
  std::optional<ElementSize> element =
      getElementSize(type.getElementType(), view);
  if (!element)
    return std::nullopt;
  auto sizeBytes = uint64_t(element->sizeBytes);
  for (auto [dim, extent] : llvm::enumerate(type.getShape())) {
    std::optional<int64_t> most =
        type.isDynamicDim(dim)
            ? find(view.getSizes()[type.getDynamicDimIndex(dim)])
            : extent;
    if (!most)
      return std::nullopt;
    sizeBytes = llvm::SaturatingMultiply<uint64_t>(sizeBytes,
                                                   std::max<int64_t>(*most, 0));
  }
  return std::min<uint64_t>(sizeBytes, INT64_MAX);
}
