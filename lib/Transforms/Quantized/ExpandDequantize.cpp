//===- ExpandDequantize.cpp - snug.dequantize as generics -----------------===//

#include "snug/Transforms/Quantized.h"

#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Transforms/Rewrites.h"
#include "snug/Transforms/Scalar/ArithValue.h"

using namespace mlir;
using namespace snug;

AffineMap snug::getGroupMap(MLIRContext *context, ArrayRef<int64_t> groups) {
  SmallVector<AffineExpr> results;
  for (auto [dim, size] : llvm::enumerate(groups))
    results.push_back(getAffineDimExpr(dim, context).floorDiv(size));
  return AffineMap::get(groups.size(), 0, results, context);
}

/// An i32 or an f32, for an element of an operand of `op`.
static ArithValue widenOperand(ArithValue element, DequantizeOp op) {
  ImplicitLocOpBuilder &builder = element.getBuilder();
  if (element.getElementType().isFloat())
    return element.to<arith::ExtFOp>(builder.getF32Type());
  if (element.getWidth() == 32)
    return element;
  Type i32 = builder.getI32Type();
  if (op.getIsUnsigned())
    return element.resize(32) & ((1 << op.getBits()) - 1);
  uint64_t spare = 32 - op.getBits();
  ArithValue wide = element.to<arith::ExtSIOp>(i32);
  return op.getBits() == 8 ? wide
                           : (wide << spare).apply<arith::ShRSIOp>(spare);
}

Value snug::pairParameters(ImplicitLocOpBuilder &builder, DequantizeOp op) {
  SmallVector<int64_t> shape(getShape(op.getScales()));
  unsigned axis = shape.size();
  shape.push_back(2);
  AffineMap map = builder.getMultiDimIdentityMap(axis + 1).dropResult(axis);
  return createElementwise(
      builder, shape, builder.getF32Type(), {op.getScales(), op.getZeros()},
      {map, map}, [&](ImplicitLocOpBuilder &body, ValueRange values) -> Value {
        ArithValue scale = widenOperand({body, values[0]}, op);
        ArithValue zero = widenOperand({body, values[1]}, op)
                              .to<arith::SIToFPOp>(body.getF32Type());
        return ArithValue(body, linalg::IndexOp::create(body, axis))
            .equals(0)
            .select(scale, zero);
      });
}

/// `inputs` are the codes, the scales and any zero points.
static void replaceByFormula(ImplicitLocOpBuilder &builder, DequantizeOp op,
                             ValueRange inputs, AffineMap parameterMap) {
  RankedTensorType type = op.getType();
  SmallVector<AffineMap> maps(inputs.size(), parameterMap);
  maps.front() = builder.getMultiDimIdentityMap(type.getRank());
  Value result = createElementwise(
      builder, type.getShape(), type.getElementType(), inputs, maps,
      [&](ImplicitLocOpBuilder &body, ValueRange values) -> Value {
        auto read = [&](unsigned input) {
          return widenOperand({body, values[input]}, op);
        };
        Type f32 = body.getF32Type();
        ArithValue steps = read(0);
        if (op.getZeros()) {
          ArithValue zero = read(2);
          steps = steps.to<arith::SIToFPOp>(zero.getElementType()) - zero;
        }
        ArithValue real =
            steps.to<arith::SIToFPOp>(f32).apply<arith::MulFOp>(read(1));
        // So that a sum of such products may take the scale out.
        attr::widens.mark(Value(real).getDefiningOp());
        return real.to<arith::TruncFOp>(type.getElementType());
      });
  attr::widens.mark(result.getDefiningOp());
  IRRewriter(op).replaceOp(op, result);
}

/// Gives each element the parameter of its group. That is widened first, so a
/// kernel does it once for the whole group.
static Value spreadOverGroups(ImplicitLocOpBuilder &builder, Value parameters,
                              DequantizeOp op) {
  Type element = getElementTypeOrSelf(parameters).isFloat()
                     ? Type(builder.getF32Type())
                     : builder.getI32Type();
  if (element != getElementTypeOrSelf(parameters)) {
    parameters = mapElements(builder, parameters, element, [&](ArithValue own) {
      return widenOperand(own, op);
    });
    attr::widens.mark(parameters.getDefiningOp());
  }
  ArrayRef<int64_t> shape = op.getType().getShape();
  SmallVector<int64_t> repeated;
  SmallVector<AffineExpr> source;
  SmallVector<unsigned> dividedDims;
  for (auto [dim, count, size] :
       llvm::enumerate(getShape(parameters), op.getGroups())) {
    source.push_back(count == 1 ? builder.getAffineConstantExpr(0)
                                : builder.getAffineDimExpr(repeated.size()));
    repeated.push_back(count == 1 ? shape[dim] : count);
    if (count > 1 && size > 1) {
      repeated.push_back(size);
      dividedDims.push_back(dim);
    }
  }
  Value spread = createElementwise(
      builder, repeated, element, parameters,
      {AffineMap::get(repeated.size(), 0, source, builder.getContext())},
      [](ImplicitLocOpBuilder &, ValueRange values) { return values.front(); });
  for (unsigned dim : dividedDims)
    spread =
        sliceAxis(builder, joinAxes(builder, spread, dim), dim, 0, shape[dim]);
  return spread;
}

void snug::expandDequantize(DequantizeOp op, Value codes, Value zeros) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  SmallVector<Value> inputs = {codes,
                               spreadOverGroups(builder, op.getScales(), op)};
  if (zeros)
    inputs.push_back(spreadOverGroups(builder, zeros, op));
  replaceByFormula(builder, op, inputs,
                   builder.getMultiDimIdentityMap(op.getType().getRank()));
}

void snug::expandDequantizeForHost(DequantizeOp op) {
  op.getContext()
      ->loadDialect<arith::ArithDialect, linalg::LinalgDialect,
                    tensor::TensorDialect>();
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  replaceByFormula(builder, op, op.getOperands(),
                   getGroupMap(op.getContext(), op.getGroups()));
}
