//===- WrapScalars.cpp - Scalars as tensors of rank 0 ---------------------===//

#include "WrapScalars.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace snug;

RankedTensorType snug::getWrappedType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor : RankedTensorType::get({}, type);
}

Value snug::wrapScalar(OpBuilder &builder, Value value) {
  if (isa<TensorType>(value.getType()))
    return value;
  return tensor::SplatOp::create(builder, value.getLoc(), value,
                                 ArrayRef<int64_t>());
}

Value snug::unwrapScalar(OpBuilder &builder, Value tensor, Type wanted) {
  if (tensor.getType() == wanted)
    return tensor;
  return tensor::ExtractOp::create(builder, tensor.getLoc(), tensor,
                                   ValueRange());
}
