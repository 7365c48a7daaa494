//===- ReplaceTypes.cpp - Hold other types in signless integers -----------===//
// Signs are in the ops, and small floats are only moved once their conversions
// are expanded, so the bits are all that these types need. The bytes of their
// constants stay where they are.
//===----------------------------------------------------------------------===//

#include "ImportSteps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/TypeUtilities.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/Snug.h"
#include "snug/Transforms/Scalar/ExpandScalarOps.h"

using namespace mlir;
using namespace snug;

/// Adds the element types that `op` computes with, and does not only move.
static void findComputedTypes(Operation *op, DenseSet<Type> &computed) {
  if (isa<SortOp, TopKOp>(op) &&
      getElementTypeOrSelf(op->getOperand(0)).isFloat())
    computed.insert(getElementTypeOrSelf(op->getOperand(0)));
  if (!isa_and_nonnull<arith::ArithDialect, math::MathDialect>(
          op->getDialect()) ||
      isa<arith::BitcastOp, arith::ConstantOp, arith::SelectOp>(op))
    return;
  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults()))
    computed.insert(getElementTypeOrSelf(value));
}

static TypedAttr convertValue(TypedAttr value, Type type) {
  Type element = getElementTypeOrSelf(type);
  if (value.getType() == type)
    return value;
  unsigned width = element.getIntOrFloatBitWidth();
  if (auto real = dyn_cast<FloatAttr>(value))
    return IntegerAttr::get(type, real.getValue().bitcastToAPInt());
  if (auto integer = dyn_cast<IntegerAttr>(value))
    return IntegerAttr::get(type, integer.getValue().sext(width));
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    return DenseResourceElementsAttr::get(cast<ShapedType>(type),
                                          resource.getRawHandle());
  auto dense = dyn_cast<DenseIntOrFPElementsAttr>(value);
  if (!dense)
    return value;
  if (dense.getElementType().getIntOrFloatBitWidth() == width)
    return dense.bitcast(element);
  return dense.mapValues(element,
                         [&](const APInt &bits) { return bits.sext(width); });
}

static void updateAttributes(Operation *op, AttrTypeReplacer &replacer) {
  if (auto function = dyn_cast<func::FuncOp>(op)) {
    function.setType(replacer.replace(function.getFunctionType()));
  } else if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    constant.setValueAttr(
        convertValue(constant.getValue(), constant.getType()));
  }
  TypeSwitch<Operation *>(op).Case<ConstantOp, StateOp>([&](auto symbol) {
    symbol.setType(cast<RankedTensorType>(replacer.replace(symbol.getType())));
    if (symbol.getValue())
      symbol.setValueAttr(cast<ElementsAttr>(
          convertValue(symbol.getValueAttr(), symbol.getType())));
  });
}

static void simplifyCast(Operation *op) {
  if (!isa<CastOpInterface, UnrealizedConversionCastOp>(op) ||
      op->getNumOperands() != 1 || op->getNumResults() != 1)
    return;
  IRRewriter rewriter(op);
  Type type = op->getResult(0).getType();
  if (op->getOperand(0).getType() == type)
    rewriter.replaceOp(op, op->getOperand(0));
  else if (isa<tensor::BitcastOp>(op))
    rewriter.replaceOpWithNewOp<arith::BitcastOp>(op, type, op->getOperand(0));
}

/// A narrower one is stored with its sign bit repeated, so its byte is signed.
static bool holdsUnsignedBytes(Type type) {
  Type element = getElementTypeOrSelf(type);
  return element.isUnsignedInteger() &&
         element.getIntOrFloatBitWidth() % 8 == 0;
}

/// Notes the signs that the caller can see, before the types lose them.
static void recordSigns(Operation *op) {
  auto mark = UnitAttr::get(op->getContext());
  if (auto function = dyn_cast<func::FuncOp>(op)) {
    for (auto [position, type] : llvm::enumerate(function.getArgumentTypes()))
      if (holdsUnsignedBytes(type))
        function.setArgAttr(position, attr::isUnsigned.name, mark);
    for (auto [position, type] : llvm::enumerate(function.getResultTypes()))
      if (holdsUnsignedBytes(type))
        function.setResultAttr(position, attr::isUnsigned.name, mark);
  }
  if (auto state = dyn_cast<StateOp>(op);
      state && holdsUnsignedBytes(state.getType()))
    attr::isUnsigned.mark(op);
  if (auto expose = dyn_cast<ExposeOp>(op);
      expose && holdsUnsignedBytes(expose.getValue().getType()))
    attr::isUnsigned.mark(op);
}

void snug::replaceTypes(ModuleOp module, bool heldTosa) {
  DenseSet<Type> computed;
  module.walk([&](Operation *op) {
    findComputedTypes(op, computed);
    recordSigns(op);
  });
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](Type type) -> std::optional<Type> {
    // TOSA forbids its 48-bit sums to overflow, so they need not wrap.
    if (heldTosa && type.isInteger(48))
      return IntegerType::get(type.getContext(), 64);
    if (type.isInteger() || (isSmallFloat(type) && !computed.contains(type)))
      return IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth());
    return std::nullopt;
  });
  module.walk([&](Operation *op) {
    replacer.replaceElementsIn(op, /*replaceAttrs=*/false,
                               /*replaceLocs=*/false, /*replaceTypes=*/true);
    updateAttributes(op, replacer);
  });
  module.walk(simplifyCast);
}
