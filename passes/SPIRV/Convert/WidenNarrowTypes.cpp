//===- WidenNarrowTypes.cpp - Narrow types on 32-bit devices --------------===//
// Upstream's emulation keeps the bits that a narrow op should lose, and drivers
// may round their own conversions to f16 either way. So each wide value here is
// exactly a narrow one, and is rounded by arithmetic that all devices agree on.
// Native f16 ops sit between conversions, which cancel along a chain of them.
//===----------------------------------------------------------------------===//

#include "ConvertKernel.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "snug/Transforms/Scalar/ArithValue.h"

using namespace mlir;
using namespace snug;

static bool isNarrow(Type type) {
  return type.isIntOrFloat() && type.getIntOrFloatBitWidth() > 1 &&
         type.getIntOrFloatBitWidth() < 32;
}

static const llvm::fltSemantics &getFormat(Type type) {
  return cast<FloatType>(type).getFloatSemantics();
}

/// Either half of a word is one instruction away, which both then share.
static ArithValue unpackHalf(ArithValue bits) {
  ImplicitLocOpBuilder &builder = bits.getBuilder();
  auto shift = Value(bits).getDefiningOp<arith::ShRUIOp>();
  bool isHigh = shift && getConstantIntValue(shift.getRhs()) == 16;
  Value pair = spirv::GLUnpackHalf2x16Op::create(
      builder, VectorType::get(2, builder.getF32Type()),
      isHigh ? shift.getLhs() : Value(bits));
  return {builder, vector::ExtractOp::create(builder, pair, int64_t(isHigh))};
}

/// The wide form of the narrow value in the low end of `bits`.
static ArithValue fromBits(ArithValue bits, Type narrow) {
  if (narrow.isF16())
    return unpackHalf(bits);
  unsigned spare = 32 - narrow.getIntOrFloatBitWidth();
  return narrow.isFloat()
             ? (bits << spare)
                   .to<arith::BitcastOp>(bits.getBuilder().getF32Type())
             : (bits << spare).apply<arith::ShRSIOp>(spare);
}

/// The narrow value's bits, in the low end of an i32.
static ArithValue toBits(ArithValue wide, Type narrow, const Target &target) {
  if (!narrow.isFloat())
    return wide;
  if (narrow.isBF16())
    return wide.toBits() >> 16;
  if (!target.hasFloat16)
    return encodeFloat(wide, getFormat(narrow));
  ImplicitLocOpBuilder &builder = wide.getBuilder();
  Value pair = vector::BroadcastOp::create(
      builder, VectorType::get(2, builder.getF32Type()), wide);
  return {builder,
          spirv::GLPackHalf2x16Op::create(builder, builder.getI32Type(), pair)};
}

/// In a sum with a power of two that is 2^13 times as large, the bits that f16
/// lacks are rounded away.
static ArithValue roundToHalf(ArithValue real) {
  constexpr int one = 127 << 23, doubling = 1 << 23;
  ArithValue power = (real.toBits() & 0x7f800000)
                         .apply<arith::MaxSIOp>(one - 14 * doubling)
                         .apply<arith::MinSIOp>(one + 16 * doubling);
  ArithValue large =
      (power + 13 * doubling).to<arith::BitcastOp>(real.getElementType());
  ArithValue rounded = real.apply<math::AbsFOp>() + large - large;
  return copySign((rounded > 65504).select(INFINITY, rounded), real);
}

static ArithValue roundTo(ArithValue wide, Type narrow) {
  if (narrow.isF16())
    return roundToHalf(wide);
  return fromBits(
      narrow.isFloat() ? encodeFloat(wide, getFormat(narrow)) : wide, narrow);
}

namespace {
/// An op, with the types that it had.
struct NarrowOp {
  Operation *op;
  Type operand, result;
};
} // namespace

static bool readsUnsigned(Operation *op) {
  // Unsigned comparisons need no mask: sign extension keeps their order.
  return isa<arith::DivUIOp, arith::CeilDivUIOp, arith::RemUIOp, arith::ShRUIOp,
             arith::ExtUIOp, arith::UIToFPOp, arith::IndexCastUIOp>(op);
}

/// Whether the result of `op` is a narrow value as it is, or its readers look
/// only at its low end.
static bool needsNoRounding(Operation *op) {
  return isa<arith::NegFOp, arith::MaximumFOp, arith::MinimumFOp,
             arith::MaxNumFOp, arith::MinNumFOp, math::AbsFOp, arith::ExtSIOp>(
             op) ||
         (isa<arith::TruncIOp>(op) &&
          llvm::all_of(op->getUsers(), llvm::IsaPred<arith::BitcastOp>));
}

static TypedAttr widenConstant(TypedAttr value, Type wide) {
  if (auto number = dyn_cast<FloatAttr>(value))
    return FloatAttr::get(wide, number.getValueAsDouble());
  return IntegerAttr::get(wide,
                          cast<IntegerAttr>(value).getValue().getSExtValue());
}

static ArithValue computeInHalves(ImplicitLocOpBuilder &builder,
                                  Operation *op) {
  Type half = builder.getF16Type();
  for (OpOperand &operand : op->getOpOperands())
    operand.set(builder.createOrFold<arith::TruncFOp>(half, operand.get()));
  Value result = builder.clone(*op)->getResult(0);
  result.setType(half);
  return ArithValue(builder, result).to<arith::ExtFOp>(builder.getF32Type());
}

static ArithValue computeWide(ImplicitLocOpBuilder &builder, NarrowOp narrow,
                              const Target &target) {
  Operation *op = narrow.op;
  ArithValue first(builder, op->getOperand(0));
  if (isa<arith::BitcastOp>(op))
    return fromBits(toBits(first, narrow.operand, target), narrow.result);
  // Vulkan asks less of a division of f16 than of one that is done in f32.
  if (target.hasFloat16 && narrow.result.isF16() &&
      isa<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op))
    return computeInHalves(builder, op);

  if (isNarrow(narrow.operand) && readsUnsigned(op))
    for (OpOperand &operand : op->getOpOperands())
      operand.set(ArithValue(builder, operand.get()) &
                  ((1 << narrow.operand.getIntOrFloatBitWidth()) - 1));
  bool isIdentity = isa<CastOpInterface>(op) &&
                    first.getElementType() == op->getResult(0).getType();
  ArithValue value(builder, isIdentity ? op->getOperand(0)
                                       : builder.clone(*op)->getResult(0));
  return isNarrow(narrow.result) && !needsNoRounding(op)
             ? roundTo(value, narrow.result)
             : value;
}

static void repair(NarrowOp narrow, const Target &target) {
  Operation *op = narrow.op;
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return constant.setValueAttr(
        widenConstant(constant.getValue(), constant.getType()));
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  op->getResult(0).replaceAllUsesWith(computeWide(builder, narrow, target));
  op->erase();
}

/// SPIR-V has only logic on booleans.
static void widenBooleanArithmetic(Operation *op) {
  if (!isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
      op->getNumOperands() == 0 || !op->getOperand(0).getType().isInteger(1) ||
      isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp, arith::SelectOp,
          CastOpInterface>(op))
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Type i32 = builder.getI32Type();
  // Sign extension keeps both orders, and no shift or division minds it.
  for (OpOperand &operand : op->getOpOperands())
    operand.set(builder.createOrFold<arith::SelectOp>(
        operand.get(), arith::ConstantIntOp::create(builder, i32, -1),
        arith::ConstantIntOp::create(builder, i32, 0)));
  if (isa<arith::CmpIOp>(op))
    return;
  Value result = op->getResult(0);
  result.setType(i32);
  builder.setInsertionPointAfter(op);
  auto bit = arith::TruncIOp::create(builder, builder.getI1Type(), result);
  result.replaceAllUsesExcept(bit, bit);
}

void snug::widenNarrowTypes(gpu::GPUFuncOp function, const Target &target) {
  function.walk(widenBooleanArithmetic);
  SmallVector<NarrowOp> narrowOps;
  function.walk([&](Operation *op) {
    if (!isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
        isa<arith::SelectOp>(op))
      return;
    Type result = op->getResult(0).getType();
    Type operand = op->getNumOperands() ? op->getOperand(0).getType() : result;
    if (isNarrow(operand) || isNarrow(result))
      narrowOps.push_back({op, operand, result});
  });

  Builder builder(function);
  auto widen = [&](Value value) {
    if (isNarrow(value.getType()))
      value.setType(value.getType().isFloat() ? Type(builder.getF32Type())
                                              : builder.getI32Type());
  };
  function.walk([&](Block *block) {
    llvm::for_each(block->getArguments(), widen);
    for (Operation &op : *block)
      if (!isa<spirv::UConvertOp>(op)) // It is stored as it is.
        llvm::for_each(op.getResults(), widen);
  });
  for (NarrowOp narrow : narrowOps)
    repair(narrow, target);
}
