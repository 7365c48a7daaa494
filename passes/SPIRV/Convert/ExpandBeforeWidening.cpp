//===- ExpandBeforeWidening.cpp - Ops whose result depends on the width ---===//
// Each becomes plain arithmetic in its own type, which the later steps can
// widen to 32 bits, or split into halves.
//===----------------------------------------------------------------------===//

#include "ConvertKernel.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Transforms/Scalar/ArithValue.h"

using namespace mlir;
using namespace snug;

/// Vulkan counts the bits of 32-bit words only.
static ArithValue countOnes(ArithValue x) {
  auto countInWord = [](ArithValue word) {
    return word.resize(32).apply<spirv::BitCountOp>();
  };
  ArithValue count = countInWord(x);
  if (x.getWidth() == 64)
    count = count + countInWord(x >> 32);
  return count.resize(x.getWidth());
}

static ArithValue countLeadingZeros(ArithValue x) {
  for (unsigned shift = 1; shift < x.getWidth(); shift *= 2)
    x = x | (x >> shift);
  return countOnes(~x);
}

static ArithValue countTrailingZeros(ArithValue x) {
  return countOnes(~x & (x - 1));
}

/// The high half of the unsigned product.
static ArithValue multiplyHigh(ArithValue left, ArithValue right) {
  unsigned width = left.getWidth();
  if (width < 32)
    return ((left.resize(32) * right.resize(32)) >> width).resize(width);
  unsigned half = width / 2;
  int64_t mask = (int64_t{1} << half) - 1;
  ArithValue first = (left >> half) * (right & mask) +
                     (((left & mask) * (right & mask)) >> half);
  ArithValue second = (left & mask) * (right >> half) + (first & mask);
  return (left >> half) * (right >> half) + (first >> half) + (second >> half);
}

/// Replaces `Op`, whose operands may be indices, by `compute` on integers.
template <typename Op, typename Compute>
static void addIntegerExpansion(RewritePatternSet &patterns, Compute compute) {
  addExpansion<Op>(patterns, [=](Op op, ArithValues x) {
    for (ArithValue &operand : x)
      operand = operand.resize(operand.getWidth());
    ArithValues results{compute(x)};
    for (auto [result, type] : llvm::zip(results, op->getResultTypes()))
      result = result.template to<arith::IndexCastOp>(type);
    return results;
  });
}

static ArithValues multiplyExtended(const ArithValues &x, bool isSigned) {
  if (x[0].getWidth() == 32)
    return {};
  ArithValue high = multiplyHigh(x[0], x[1]);
  if (isSigned)
    high = high - (x[0] < 0).select(x[1], 0) - (x[1] < 0).select(x[0], 0);
  return {x[0] * x[1], high};
}

/// The cast `Op` to i32, marked as needing no saturation.
template <typename Op>
static ArithValue convertToWord(ArithValue real) {
  ArithValue word = real.to<Op>(real.getBuilder().getI32Type());
  attr::exact.mark(Value(word).getDefiningOp());
  return word;
}

/// Upstream's emulation finds the low word with the driver's inexact remainder.
static ArithValue convertToTwoWords(ArithValue real) {
  ArithValue magnitude = real.apply<math::AbsFOp>();
  ArithValue high = (magnitude * 0x1p-32).apply<math::FloorOp>();
  ArithValue low = convertToWord<arith::FPToUIOp>(magnitude - high * 0x1p32);
  ArithValue whole =
      (convertToWord<arith::FPToUIOp>(high).resize(64) << 32) | low.resize(64);
  return (real < 0).select(-whole, whole);
}

/// MLIR and SPIR-V leave a number out of range undefined. Here it saturates,
/// and a NaN becomes 0, as in recipes.
template <typename Op>
static ArithValues saturateConversion(Op op, const ArithValues &x) {
  if (attr::exact.isOn(op))
    return {};
  ImplicitLocOpBuilder &builder = x[0].getBuilder();
  constexpr bool isSigned = std::is_same_v<Op, arith::FPToSIOp>;
  unsigned width = op.getType().getIntOrFloatBitWidth();
  ArithValue real = x[0].getWidth() < 32
                        ? x[0].to<arith::ExtFOp>(builder.getF32Type())
                        : x[0];
  ArithValue whole =
      width == 64 ? convertToTwoWords(real) : convertToWord<Op>(real);
  double end = std::ldexp(1.0, width - isSigned);
  uint64_t highest = llvm::maskTrailingOnes<uint64_t>(width - isSigned);
  whole = (real >= end).select(highest, whole.resize(width));
  whole = (real < (isSigned ? -end : 0)).select(~highest, whole);
  return {isNaN(real).select(0, whole)};
}

/// Goes through i32, since upstream does not convert these casts of an i1.
template <typename Op, typename Extension>
static ArithValues castBoolean(Op op, const ArithValues &x) {
  Type i32 = x[0].getBuilder().getI32Type();
  if (op.getType().isInteger(1))
    return {x[0].to<Op>(i32).resize(1)};
  if (x[0].getWidth() == 1)
    return {x[0].to<Extension>(i32).template to<Op>(op.getType())};
  return {};
}

static ArithValue isNormal(ArithValue real) {
  APFloat least = APFloat::getSmallestNormalized(real.getSemantics());
  return isFinite(real) &
         (getMagnitudeBits(real) >= least.bitcastToAPInt().getZExtValue());
}

void snug::expandBeforeWidening(gpu::GPUFuncOp function) {
  RewritePatternSet patterns(function.getContext());
  addIntegerExpansion<math::CtPopOp>(
      patterns, [](const ArithValues &x) { return countOnes(x[0]); });
  addIntegerExpansion<math::CountLeadingZerosOp>(
      patterns, [](const ArithValues &x) { return countLeadingZeros(x[0]); });
  addIntegerExpansion<math::CountTrailingZerosOp>(
      patterns, [](const ArithValues &x) { return countTrailingZeros(x[0]); });
  addIntegerExpansion<arith::AddUIExtendedOp>(
      patterns, [](const ArithValues &x) {
        ArithValue sum = x[0] + x[1];
        return ArithValues{sum, sum.isBelowUnsigned(x[0])};
      });
  addIntegerExpansion<arith::MulSIExtendedOp>(
      patterns, [](const ArithValues &x) { return multiplyExtended(x, true); });
  addIntegerExpansion<arith::MulUIExtendedOp>(
      patterns,
      [](const ArithValues &x) { return multiplyExtended(x, false); });
  addExpansion<arith::FPToSIOp>(patterns, saturateConversion<arith::FPToSIOp>);
  addExpansion<arith::FPToUIOp>(patterns, saturateConversion<arith::FPToUIOp>);
  addExpansion<arith::SIToFPOp>(patterns,
                                castBoolean<arith::SIToFPOp, arith::ExtSIOp>);
  addExpansion<arith::IndexCastOp>(
      patterns, castBoolean<arith::IndexCastOp, arith::ExtSIOp>);
  addExpansion<arith::IndexCastUIOp>(
      patterns, castBoolean<arith::IndexCastUIOp, arith::ExtUIOp>);
  addExpansion<math::IsNormalOp>(
      patterns, [](auto, const ArithValues &x) { return isNormal(x[0]); });
  addExpansion<math::SincosOp>(patterns, [](auto, const ArithValues &x) {
    return ArithValues{x[0].apply<math::SinOp>(), x[0].apply<math::CosOp>()};
  });
  // Bits that are only moved need no conversion, which may flush a subnormal.
  arith::BitcastOp::getCanonicalizationPatterns(patterns,
                                                function.getContext());
  (void)applyPatternsGreedily(function, std::move(patterns));
}
