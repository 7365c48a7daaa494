//===- ArithValue.cpp - Write arithmetic as formulas ----------------------===//

#include "snug/Transforms/Scalar/ArithValue.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "snug/Dialect/Annotations.h"

using namespace mlir;
using namespace snug;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

Type ArithValue::getElementType() const { return getElementTypeOrSelf(value); }

unsigned ArithValue::getWidth() const {
  return getElementType().isIndex() ? IndexType::kInternalStorageBitWidth
                                    : getElementType().getIntOrFloatBitWidth();
}

const llvm::fltSemantics &ArithValue::getSemantics() const {
  return cast<FloatType>(getElementType()).getFloatSemantics();
}

Type ArithValue::withElement(Type element) const {
  auto shaped = dyn_cast<ShapedType>(value.getType());
  return shaped ? shaped.clone(element) : element;
}

ArithValue ArithValue::like(Operand operand) const {
  if (operand.value)
    return {*builder, operand.value};
  Type element = getElementType();
  TypedAttr literal =
      element.isFloat()
          ? TypedAttr(FloatAttr::get(element, operand.real))
          : IntegerAttr::get(element,
                             APInt(64, operand.integer).trunc(getWidth()));
  if (auto shaped = dyn_cast<ShapedType>(value.getType()))
    literal = DenseElementsAttr::get(shaped, ArrayRef<Attribute>(literal));
  return {*builder, arith::ConstantOp::create(*builder, literal)};
}

ArithValue ArithValue::toBits() const {
  return to<arith::BitcastOp>(builder->getIntegerType(getWidth()));
}

ArithValue ArithValue::resize(unsigned width) const {
  Type type = builder->getIntegerType(width);
  if (getElementType().isIndex())
    return to<arith::IndexCastOp>(type);
  return width < getWidth() ? to<arith::TruncIOp>(type)
                            : to<arith::ExtUIOp>(type);
}

ArithValue ArithValue::select(Operand ifTrue, Operand ifFalse) const {
  ArithValue model(*builder, ifTrue.value ? ifTrue.value : ifFalse.value);
  ArithValue first = model.like(ifTrue);
  return apply<arith::SelectOp>(first, model.like(ifFalse));
}

template <typename FloatOp, typename IntegerOp>
ArithValue ArithValue::combine(Operand other) const {
  if (!getElementType().isFloat())
    return apply<IntegerOp>(other);
  ArithValue result = apply<FloatOp>(other);
  attr::exact.mark(result.value.getDefiningOp());
  return result;
}

ArithValue ArithValue::compare(CmpFPredicate ofFloats, CmpIPredicate ofIntegers,
                               Operand other) const {
  if (getElementType().isFloat())
    return {*builder,
            arith::CmpFOp::create(*builder, ofFloats, value, like(other))};
  return {*builder,
          arith::CmpIOp::create(*builder, ofIntegers, value, like(other))};
}

ArithValue ArithValue::operator+(Operand other) const {
  return combine<arith::AddFOp, arith::AddIOp>(other);
}
ArithValue ArithValue::operator-(Operand other) const {
  return combine<arith::SubFOp, arith::SubIOp>(other);
}
ArithValue ArithValue::operator*(Operand other) const {
  return combine<arith::MulFOp, arith::MulIOp>(other);
}
ArithValue ArithValue::operator/(Operand other) const {
  return combine<arith::DivFOp, arith::DivSIOp>(other);
}
ArithValue ArithValue::operator&(Operand other) const {
  return apply<arith::AndIOp>(other);
}
ArithValue ArithValue::operator|(Operand other) const {
  return apply<arith::OrIOp>(other);
}
ArithValue ArithValue::operator^(Operand other) const {
  return apply<arith::XOrIOp>(other);
}
ArithValue ArithValue::operator<<(Operand other) const {
  return apply<arith::ShLIOp>(other);
}
ArithValue ArithValue::operator>>(Operand other) const {
  return apply<arith::ShRUIOp>(other);
}
ArithValue ArithValue::operator<(Operand other) const {
  return compare(CmpFPredicate::OLT, CmpIPredicate::slt, other);
}
ArithValue ArithValue::operator<=(Operand other) const {
  return compare(CmpFPredicate::OLE, CmpIPredicate::sle, other);
}
ArithValue ArithValue::operator>(Operand other) const {
  return compare(CmpFPredicate::OGT, CmpIPredicate::sgt, other);
}
ArithValue ArithValue::operator>=(Operand other) const {
  return compare(CmpFPredicate::OGE, CmpIPredicate::sge, other);
}
ArithValue ArithValue::equals(Operand other) const {
  return compare(CmpFPredicate::OEQ, CmpIPredicate::eq, other);
}
ArithValue ArithValue::isBelowUnsigned(Operand other) const {
  return compare(CmpFPredicate::OLT, CmpIPredicate::ult, other);
}
ArithValue ArithValue::operator-() const {
  return getElementType().isFloat() ? apply<arith::NegFOp>() : like(0) - *this;
}
ArithValue ArithValue::operator~() const { return *this ^ -1; }

//===----------------------------------------------------------------------===//
// The bits of floats
//===----------------------------------------------------------------------===//

static int64_t getCode(const APFloat &value) {
  return value.bitcastToAPInt().getZExtValue();
}

static int64_t getInfinityCode(ArithValue real) {
  return getCode(APFloat::getInf(real.getSemantics()));
}

static uint64_t getSignMask(unsigned width) {
  return uint64_t{1} << (width - 1);
}

ArithValue snug::getMagnitudeBits(ArithValue real) {
  return real.toBits() & ~getSignMask(real.getWidth());
}

ArithValue snug::isNaN(ArithValue real) {
  return getMagnitudeBits(real) > getInfinityCode(real);
}

ArithValue snug::isInfinite(ArithValue real) {
  return getMagnitudeBits(real).equals(getInfinityCode(real));
}

ArithValue snug::isFinite(ArithValue real) {
  return getMagnitudeBits(real) < getInfinityCode(real);
}

ArithValue snug::hasSignBit(ArithValue real) { return real.toBits() < 0; }

ArithValue snug::copySign(ArithValue magnitude, ArithValue sign) {
  ArithValue bits = getMagnitudeBits(magnitude);
  return (bits | (sign.toBits() & getSignMask(sign.getWidth())))
      .to<arith::BitcastOp>(magnitude.getElementType());
}

namespace {
/// Where a narrow format lies within f32.
struct Layout {
  explicit Layout(const llvm::fltSemantics &format)
      : width(APFloat::getSizeInBits(format)),
        fractionBits(APFloat::semanticsPrecision(format) - 1),
        minExponent(APFloat::semanticsMinExponent(format)),
        droppedBits(23 - fractionBits), rebias((126 + minExponent) << 23),
        largest(getCode(APFloat::getLargest(format))),
        hasNegativeZero(APFloat::getZero(format, true).isNegative()) {}

  int width, fractionBits, minExponent, droppedBits;
  /// The difference between the exponent biases, in place.
  int rebias;
  int64_t largest;
  /// If not, its code is the only NaN.
  bool hasNegativeZero;
};
} // namespace

ArithValue snug::encodeFloat(ArithValue real,
                             const llvm::fltSemantics &format) {
  Layout layout(format);
  ArithValue magnitude = getMagnitudeBits(real);
  ArithValue rebiased = magnitude - layout.rebias;
  ArithValue odd = (rebiased >> layout.droppedBits) & 1;
  ArithValue code = (rebiased + ((1 << (layout.droppedBits - 1)) - 1) + odd) >>
                    layout.droppedBits;
  if (layout.rebias != 0) {
    // A subnormal counts units of the least value.
    ArithValue units =
        real.apply<math::AbsFOp>() *
        std::ldexp(1.0, layout.fractionBits - layout.minExponent);
    ArithValue subnormal = units.apply<math::RoundEvenOp>().to<arith::FPToSIOp>(
        code.getElementType());
    code = (rebiased < 1 << 23).select(subnormal, code);
  }
  // The code after the largest is the infinity, or else the NaN.
  bool hasNaN = APFloat::semanticsHasNaN(format);
  code = code.apply<arith::MinUIOp>(layout.largest + hasNaN);
  code =
      isNaN(real).select(hasNaN ? getCode(APFloat::getNaN(format)) : 0, code);
  ArithValue sign =
      (real.toBits() >> (32 - layout.width)) & getSignMask(layout.width);
  return code |
         (layout.hasNegativeZero ? sign : code.equals(0).select(0, sign));
}

ArithValue snug::decodeFloat(ArithValue bits,
                             const llvm::fltSemantics &format) {
  Layout layout(format);
  Type f32 = bits.getBuilder().getF32Type();
  ArithValue code = bits & (getSignMask(layout.width) - 1);
  ArithValue subnormal =
      code.to<arith::SIToFPOp>(f32) *
      std::ldexp(1.0, layout.minExponent - layout.fractionBits);
  ArithValue normal = (code << layout.droppedBits) + layout.rebias;
  ArithValue wide =
      (code < 1 << layout.fractionBits).select(subnormal.toBits(), normal);
  ArithValue isSpecial = layout.hasNegativeZero
                             ? code > layout.largest
                             : bits.equals(getSignMask(layout.width));
  wide = isSpecial.select(0x7fc00000, wide);
  if (APFloat::semanticsHasInf(format))
    wide = code.equals(layout.largest + 1).select(0x7f800000, wide);
  return (wide | ((bits << (32 - layout.width)) & getSignMask(32)))
      .to<arith::BitcastOp>(f32);
}
