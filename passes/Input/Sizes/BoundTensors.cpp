//===- BoundTensors.cpp - Fit, mask and read bounded tensors --------------===//

#include "Bounder.h"

#include "../DynamicShapes.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Transforms/Rewrites.h"

using namespace mlir;
using namespace snug;

Sizes Bounder::getSizes(Value tensor) {
  if (auto found = tensorSizes.find(tensor); found != tensorSizes.end())
    return found->second;
  return {getShape(tensor).begin(), getShape(tensor).end()};
}

bool Bounder::varies(Value value) const {
  return llvm::any_of(tensorSizes.lookup(value),
                      std::mem_fn(&SizeExpr::varies));
}

Value Bounder::record(Value tensor, const Sizes &sizes) {
  tensorSizes[tensor] = sizes;
  return tensor;
}

void Bounder::retype(Value tensor, ArrayRef<int64_t> shape,
                     const Sizes &sizes) {
  if (isDynamic(tensor.getType()))
    madeStatic.insert(tensor);
  tensor.setType(cast<TensorType>(tensor.getType()).clone(shape));
  record(tensor, sizes);
}

Value Bounder::fit(Value tensor, ArrayRef<int64_t> shape) {
  Shape zeros(shape.size(), 0), kept(getShape(tensor));
  for (auto [size, wanted] : llvm::zip_equal(kept, shape))
    size = std::min(size, wanted);
  if (getShape(tensor) != ArrayRef(kept))
    tensor = createSlice<tensor::ExtractSliceOp>(builder, builder.getLoc(),
                                                 zeros, kept, tensor);
  if (shape == ArrayRef(kept))
    return tensor;
  Type element = getElementTypeOrSelf(tensor);
  Shape added(shape);
  for (auto [size, had] : llvm::zip_equal(added, kept))
    size -= had;
  return tensor::PadOp::create(
      builder, RankedTensorType::get(shape, element), tensor,
      getAsIndexOpFoldResult(builder.getContext(), zeros),
      getAsIndexOpFoldResult(builder.getContext(), added),
      Value(arith::ConstantOp::create(builder, builder.getZeroAttr(element))));
}

Value Bounder::conform(Value tensor, ArrayRef<int64_t> shape,
                       const Sizes &sizes) {
  Sizes own = getSizes(tensor);
  for (auto [size, wanted] : llvm::zip_equal(own, sizes))
    requireEqual(size, wanted);
  return relabel(tensor, shape, sizes);
}

/// Other users may know `tensor` by other sizes, so it then gets a new name.
Value Bounder::relabel(Value tensor, ArrayRef<int64_t> shape,
                       const Sizes &sizes) {
  Value fitted = fit(tensor, shape);
  if (fitted == tensor && getSizes(tensor) != sizes)
    fitted = tensor::CastOp::create(builder, tensor.getType(), tensor);
  return record(fitted, sizes);
}

Value Bounder::settle(Value tensor, RankedTensorType declared) {
  Sizes sizes = getSizes(tensor);
  Shape shape(getShape(tensor));
  for (auto [size, extent, fixed] :
       llvm::zip_equal(sizes, shape, declared.getShape())) {
    if (ShapedType::isDynamic(fixed))
      continue;
    size = requireEqual(size, fixed);
    extent = fixed;
  }
  Value settled = relabel(tensor, shape, sizes);
  if (isDynamic(declared))
    madeStatic.insert(settled);
  return settled;
}

void Bounder::replace(Operation *op, Value tensor, const Sizes &sizes) {
  Shape shape(getShape(tensor));
  for (auto [extent, size] : llvm::zip_equal(shape, sizes))
    extent = size.varies() ? std::min(extent, getBound(size)) : getBound(size);
  OpResult old = op->getResult(0);
  Value result = settle(relabel(tensor, shape, sizes),
                        cast<RankedTensorType>(old.getType()));
  old.replaceAllUsesWith(result);
  replaced.push_back(op);
}

Value Bounder::createIsReal(ArrayRef<unsigned> loops, ArrayRef<Value> ends) {
  std::optional<ArithValue> all;
  for (auto [loop, end] : llvm::zip_equal(loops, ends)) {
    ArithValue index(builder, linalg::IndexOp::create(builder, loop));
    ArithValue isReal = index < ArithValue(builder, end);
    all = all ? *all & isReal : isReal;
  }
  return *all;
}

Value Bounder::mask(Value tensor, ArrayRef<unsigned> dims, Value filler) {
  Sizes sizes = getSizes(tensor);
  SmallVector<unsigned> varying;
  SmallVector<Value> ends;
  for (unsigned dim : dims) {
    if (!sizes[dim].varies())
      continue;
    varying.push_back(dim);
    ends.push_back(createValue(sizes[dim]));
  }
  if (varying.empty())
    return tensor;
  Value masked =
      mapElements(builder, tensor, filler.getType(), [&](ArithValue element) {
        OpBuilder::InsertionGuard guard(builder);
        builder.setInsertionPointToEnd(Value(element).getParentBlock());
        return ArithValue(builder, createIsReal(varying, ends))
            .select(element, ArithValue(builder, filler));
      });
  attr::masks.mark(masked.getDefiningOp());
  return record(masked, sizes);
}

Value Bounder::mask(Value tensor, ArrayRef<unsigned> dims, TypedAttr filler) {
  return mask(tensor, dims, Value(arith::ConstantOp::create(builder, filler)));
}

Value Bounder::maskAll(Value tensor, TypedAttr filler) {
  return mask(tensor,
              llvm::to_vector(llvm::seq<unsigned>(getShape(tensor).size())),
              filler);
}

Value Bounder::confine(Value tensor) {
  return maskAll(tensor, builder.getZeroAttr(getElementTypeOrSelf(tensor)));
}

Value Bounder::generate(ArrayRef<int64_t> shape, Type element,
                        function_ref<Value(ArithValues)> compute) {
  return createElementwise(
      builder, shape, element, {}, {},
      [&](ImplicitLocOpBuilder &body, ValueRange) {
        OpBuilder::InsertionGuard guard(builder);
        builder.setInsertionPointToEnd(body.getInsertionBlock());
        ArithValues index;
        for (size_t dim = 0; dim < shape.size(); ++dim)
          index.emplace_back(builder, linalg::IndexOp::create(builder, dim));
        return compute(index);
      });
}

Value Bounder::clampIndex(Value index, const SizeExpr &size) {
  if (!size.varies())
    return index;
  return ArithValue(builder, index)
      .apply<arith::MinSIOp>(createValue(size) - 1);
}

Value Bounder::read(Value tensor, const ArithValues &index) {
  SmallVector<Value> clamped;
  for (auto [coordinate, size] : llvm::zip_equal(index, getSizes(tensor)))
    clamped.push_back(clampIndex(coordinate, size));
  return tensor::ExtractOp::create(builder, tensor, clamped);
}
