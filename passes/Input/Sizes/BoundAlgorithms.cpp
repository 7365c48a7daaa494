//===- BoundAlgorithms.cpp - Scans, sorts and the like at bounds ----------===//
// Each treats its lines apart, so only the size of its own axis matters.
//===----------------------------------------------------------------------===//

#include "Bounder.h"

#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/Algorithms.h"

using namespace mlir;
using namespace snug;

Value Bounder::flip(Value tensor, unsigned axis) {
  Sizes sizes = getSizes(tensor);
  return record(generate(getShape(tensor), getElementTypeOrSelf(tensor),
                         [&](ArithValues index) {
                           index[axis] =
                               createValue(sizes[axis]) - 1 - index[axis];
                           return read(tensor, index);
                         }),
                sizes);
}

/// Dirty elements come last, so they reach only dirty totals. In reverse they
/// would come first, and no body tells its neutral element.
void Bounder::bound(ScanOp op) {
  unsigned axis = op.getAxis();
  Sizes sizes = getSizes(op.getInputs().front());
  Shape shape(getShape(op.getInputs().front()));
  bool flips = op.getReverse() && sizes[axis].varies();
  for (OpOperand &input : op.getInputsMutable()) {
    Value tensor = conform(input.get(), shape, sizes);
    input.set(confine(flips ? flip(tensor, axis) : tensor));
  }
  passOn(op.getInputs(), op.getResults());
  sizes.erase(&sizes[axis]);
  shape.erase(&shape[axis]);
  for (OpOperand &initial : op.getInitialMutable())
    initial.set(confine(conform(initial.get(), shape, sizes)));
  if (!flips)
    return;
  op.setReverse(false);
  builder.setInsertionPointAfter(op);
  for (Value result : op.getResults()) {
    SmallVector<OpOperand *> uses(llvm::make_pointer_range(result.getUses()));
    Value flipped = flip(result, axis);
    for (OpOperand *use : uses)
      use->set(flipped);
  }
}

/// The element that a sort puts last.
static TypedAttr getLastElement(Type type, bool isDescending, bool isUnsigned) {
  if (auto real = dyn_cast<FloatType>(type))
    return FloatAttr::get(
        type, isDescending
                  ? APFloat::getInf(real.getFloatSemantics(), /*Negative=*/true)
                  : APFloat::getNaN(real.getFloatSemantics()));
  if (type.isIndex())
    return IntegerAttr::get(type, isDescending ? INT32_MIN : INT32_MAX);
  unsigned width = type.getIntOrFloatBitWidth();
  if (isUnsigned || width == 1)
    return IntegerAttr::get(type, isDescending ? APInt::getZero(width)
                                               : APInt::getAllOnes(width));
  return IntegerAttr::get(type, isDescending ? APInt::getSignedMinValue(width)
                                             : APInt::getSignedMaxValue(width));
}

/// The sort is stable, so real elements that tie with the filler precede it.
template <typename Op>
void Bounder::boundSort(Op op, bool isDescending,
                        std::optional<int64_t> count) {
  unsigned axis = op.getAxis();
  Value input = op.getInput();
  Sizes sizes = getSizes(input);
  Shape shape(getShape(input));
  input = maskAll(input, getLastElement(getElementTypeOrSelf(input),
                                        isDescending, op.getIsUnsigned()));
  if (count) {
    requireAtMost(*count, sizes[axis], "top-k");
    input = fit(input, withLength(shape, axis, std::max(shape[axis], *count)));
    sizes[axis] = shape[axis] = *count;
  }
  op.getInputMutable().set(input);
  for (Value result : op->getResults())
    retype(result, shape, sizes);
}

void Bounder::bound(SortOp op) {
  boundSort(op, op.getDescending(), std::nullopt);
}

void Bounder::bound(TopKOp op) { boundSort(op, !op.getSmallest(), op.getK()); }

/// An index past the real size hits a dirty element, which is as good as none.
void Bounder::bound(ScatterOp op) {
  unsigned axis = op.getAxis();
  Value whole = op.getDestination(), indices = op.getIndices();
  Sizes sizes = getSizes(whole);
  Shape shape(getShape(whole));
  sizes[axis] = getSizes(op.getUpdates())[axis];
  shape[axis] = getShape(op.getUpdates())[axis];
  op.getUpdatesMutable().set(confine(conform(op.getUpdates(), shape, sizes)));
  for (auto [dim, size] : llvm::enumerate(getSizes(indices)))
    if (dim != axis && size == 1)
      sizes[dim] = shape[dim] = 1;
  op.getIndicesMutable().set(
      maskAll(conform(indices, shape, sizes),
              builder.getIntegerAttr(getElementTypeOrSelf(indices), -1)));
  passOn(whole, op.getResult());
}

void Bounder::bound(FftOp op) {
  unsigned axis = op.getAxis();
  Sizes sizes = getSizes(op.getInputs().front());
  Shape shape(getShape(op.getInputs().front()));
  if (sizes[axis].varies() ||
      ShapedType::isDynamic(getShape(op.getResult(0))[axis]))
    return void(refuse() << "cannot transform a signal whose length varies");
  for (OpOperand &input : op.getInputsMutable())
    input.set(confine(conform(input.get(), shape, sizes)));
  sizes[axis] = shape[axis] = getShape(op.getResult(0))[axis];
  for (Value result : op.getResults())
    retype(result, shape, sizes);
}
