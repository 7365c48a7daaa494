//===- Views.cpp - Tensor ops that move no element ------------------------===//

#include "snug/Dialect/Views.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

bool snug::isReshape(Operation *op) {
  return isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op);
}

bool snug::isReshapeOrSlice(Operation *op) {
  return isReshape(op) || isa_and_present<tensor::ExtractSliceOp>(op);
}

Value snug::skipReshapes(Value value) {
  while (isReshape(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}
