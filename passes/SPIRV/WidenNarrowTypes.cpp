//===- WidenNarrowTypes.cpp - Narrow types on 32-bit devices --------------===//
// Upstream's emulation keeps the bits that a narrow op should lose, and drivers
// may round their own f16 conversions either way. Integer arithmetic on the
// bits gives every device the results of IEEE 754.
//===----------------------------------------------------------------------===//

#include "ConvertKernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace snug;

static bool isNarrow(Type type) {
  return type.isInteger(8) || type.isInteger(16) || type.isF16() ||
         type.isBF16();
}

namespace {
/// Emits the conversions between a narrow type and its wide form.
class NarrowCodec : public ImplicitLocOpBuilder {
public:
  explicit NarrowCodec(Operation *op)
      : ImplicitLocOpBuilder(op->getLoc(), op) {}

  Value zeroExtend(Value value, Type narrow) {
    return apply<arith::AndIOp>(value,
                                (1 << narrow.getIntOrFloatBitWidth()) - 1);
  }

  /// The narrow value's bits, in the low end of an i32.
  Value toBits(Value value, Type narrow) {
    if (!narrow.isFloat())
      return value;
    Value bits = arith::BitcastOp::create(*this, getI32Type(), value);
    Value magnitude = apply<arith::AndIOp>(bits, 0x7fffffff);
    Value sign = apply<arith::AndIOp>(apply<arith::ShRUIOp>(bits, 16), 0x8000);
    Value encoded =
        narrow.isF16() ? encodeF16(magnitude) : dropBits(magnitude, 16);
    encoded =
        select(isAtLeast(magnitude, infinity + 1), integer(0x7fff), encoded);
    return arith::OrIOp::create(*this, sign, encoded);
  }

  /// The wide form of the narrow value in the low end of `bits`.
  Value fromBits(Value bits, Type narrow) {
    int32_t spare = 32 - narrow.getIntOrFloatBitWidth();
    Value high = apply<arith::ShLIOp>(bits, spare);
    if (!narrow.isFloat())
      return apply<arith::ShRSIOp>(high, spare);
    if (narrow.isF16())
      high =
          arith::OrIOp::create(*this, apply<arith::AndIOp>(high, INT32_MIN),
                               decodeF16(apply<arith::AndIOp>(bits, 0x7fff)));
    return arith::BitcastOp::create(*this, getF32Type(), high);
  }

private:
  static constexpr int32_t infinity = 0x7f800000;
  /// The difference between the exponent biases of f32 and f16, in place.
  static constexpr int32_t rebias = (127 - 15) << 23;

  Value integer(int32_t value) {
    return arith::ConstantOp::create(*this, getI32IntegerAttr(value));
  }
  template <typename Op>
  Value apply(Value left, int32_t right) {
    return Op::create(*this, left, integer(right));
  }
  Value isAtLeast(Value value, int32_t bound) {
    return arith::CmpIOp::create(*this, arith::CmpIPredicate::sge, value,
                                 integer(bound));
  }
  Value select(Value condition, Value ifTrue, Value ifFalse) {
    return arith::SelectOp::create(*this, condition, ifTrue, ifFalse);
  }
  Value scale(Value value, float factor) {
    return arith::MulFOp::create(
        *this, value,
        arith::ConstantOp::create(*this, getF32FloatAttr(factor)));
  }

  /// Shifts right, rounding to nearest and ties to even.
  Value dropBits(Value bits, int32_t count) {
    Value odd = apply<arith::AndIOp>(apply<arith::ShRUIOp>(bits, count), 1);
    Value biased = arith::AddIOp::create(
        *this, apply<arith::AddIOp>(bits, (1 << (count - 1)) - 1), odd);
    return apply<arith::ShRUIOp>(biased, count);
  }

  /// A subnormal f16 counts units of 2^-24.
  Value encodeF16(Value magnitude) {
    Value units = math::RoundEvenOp::create(
        *this, scale(arith::BitcastOp::create(*this, getF32Type(), magnitude),
                     0x1p24F));
    Value subnormal = arith::FPToSIOp::create(*this, getI32Type(), units);
    Value normal = dropBits(apply<arith::SubIOp>(magnitude, rebias), 13);
    return select(isAtLeast(magnitude, rebias + (1 << 23)),
                  apply<arith::MinSIOp>(normal, 0x7c00), subnormal);
  }

  Value decodeF16(Value magnitude) {
    Value subnormal = arith::BitcastOp::create(
        *this, getI32Type(),
        scale(arith::SIToFPOp::create(*this, getF32Type(), magnitude),
              0x1p-24F));
    Value shifted = apply<arith::ShLIOp>(magnitude, 13);
    return select(isAtLeast(magnitude, 0x7c00),
                  apply<arith::OrIOp>(shifted, infinity),
                  select(isAtLeast(magnitude, 0x400),
                         apply<arith::AddIOp>(shifted, rebias), subnormal));
  }
};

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

static TypedAttr widenConstant(TypedAttr value, Type wide) {
  if (auto number = dyn_cast<FloatAttr>(value))
    return FloatAttr::get(wide, number.getValueAsDouble());
  return IntegerAttr::get(wide,
                          cast<IntegerAttr>(value).getValue().getSExtValue());
}

static void repair(NarrowOp narrow) {
  Operation *op = narrow.op;
  Value result = op->getResult(0);
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return constant.setValueAttr(
        widenConstant(constant.getValue(), result.getType()));

  NarrowCodec codec(op);
  if (isNarrow(narrow.operand) && readsUnsigned(op))
    for (OpOperand &operand : op->getOpOperands())
      operand.set(codec.zeroExtend(operand.get(), narrow.operand));

  Value value;
  if (isa<arith::BitcastOp>(op)) {
    value = codec.fromBits(codec.toBits(op->getOperand(0), narrow.operand),
                           narrow.result);
  } else {
    bool isIdentity = isa<CastOpInterface>(op) &&
                      op->getOperand(0).getType() == result.getType();
    value = isIdentity ? op->getOperand(0) : codec.clone(*op)->getResult(0);
    if (isNarrow(narrow.result))
      value = codec.fromBits(codec.toBits(value, narrow.result), narrow.result);
  }
  result.replaceAllUsesWith(value);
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

void snug::widenNarrowTypes(gpu::GPUFuncOp function) {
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
      llvm::for_each(op.getResults(), widen);
  });
  llvm::for_each(narrowOps, repair);
}
