//===- ExpandBeforeWidening.cpp - Ops whose result depends on the width ---===//
// Each becomes plain arithmetic in its own type, which the later steps can
// widen to 32 bits, or split into halves.
//===----------------------------------------------------------------------===//

#include "ConvertKernel.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "snug/Passes/Number.h"

using namespace mlir;
using namespace snug;

/// Vulkan counts the bits of 32-bit words only.
static Number countOnes(Number x) {
  auto countInWord = [](Number word) {
    return word.resize(32).apply<spirv::BitCountOp>();
  };
  Number count = countInWord(x);
  if (x.getWidth() == 64)
    count = count + countInWord(x >> 32);
  return count.resize(x.getWidth());
}

static Number countLeadingZeros(Number x) {
  for (unsigned shift = 1; shift < x.getWidth(); shift *= 2)
    x = x | (x >> shift);
  return countOnes(~x);
}

static Number countTrailingZeros(Number x) { return countOnes(~x & (x - 1)); }

/// The high half of the unsigned product.
static Number multiplyHigh(Number left, Number right) {
  unsigned width = left.getWidth();
  if (width < 32)
    return ((left.resize(32) * right.resize(32)) >> width).resize(width);
  unsigned half = width / 2;
  int64_t mask = (int64_t{1} << half) - 1;
  Number first = (left >> half) * (right & mask) +
                 (((left & mask) * (right & mask)) >> half);
  Number second = (left & mask) * (right >> half) + (first & mask);
  return (left >> half) * (right >> half) + (first >> half) + (second >> half);
}

/// Replaces `Op`, whose operands may be indices, by `compute` on integers.
template <typename Op, typename Compute>
static void addIntegerExpansion(RewritePatternSet &patterns, Compute compute) {
  addExpansion<Op>(patterns, [=](Op op, Numbers x) {
    for (Number &operand : x)
      operand = operand.resize(operand.getWidth());
    Numbers results{compute(x)};
    for (auto [result, type] : llvm::zip(results, op->getResultTypes()))
      result = result.template to<arith::IndexCastOp>(type);
    return results;
  });
}

static Numbers multiplyExtended(const Numbers &x, bool isSigned) {
  if (x[0].getWidth() == 32)
    return {};
  Number high = multiplyHigh(x[0], x[1]);
  if (isSigned)
    high = high - (x[0] < 0).select(x[1], 0) - (x[1] < 0).select(x[0], 0);
  return {x[0] * x[1], high};
}

/// The cast `Op` to i32, marked as needing no saturation.
template <typename Op>
static Number convertToWord(Number real) {
  Number word = real.to<Op>(real.getBuilder().getI32Type());
  Value(word).getDefiningOp()->setAttr(exactAttrName,
                                       real.getBuilder().getUnitAttr());
  return word;
}

/// Upstream's emulation finds the low word with the driver's inexact remainder.
static Number convertToTwoWords(Number real) {
  Number magnitude = real.apply<math::AbsFOp>();
  Number high = (magnitude * 0x1p-32).apply<math::FloorOp>();
  Number low = convertToWord<arith::FPToUIOp>(magnitude - high * 0x1p32);
  Number whole =
      (convertToWord<arith::FPToUIOp>(high).resize(64) << 32) | low.resize(64);
  return (real < 0).select(-whole, whole);
}

/// MLIR and SPIR-V leave a number out of range undefined. Here it saturates,
/// and a NaN becomes 0, as in recipes.
template <typename Op>
static Numbers saturateConversion(Op op, const Numbers &x) {
  if (op->hasAttr(exactAttrName))
    return {};
  ImplicitLocOpBuilder &builder = x[0].getBuilder();
  constexpr bool isSigned = std::is_same_v<Op, arith::FPToSIOp>;
  unsigned width = op.getType().getIntOrFloatBitWidth();
  Number real = x[0].getWidth() < 32
                    ? x[0].to<arith::ExtFOp>(builder.getF32Type())
                    : x[0];
  Number whole =
      width == 64 ? convertToTwoWords(real) : convertToWord<Op>(real);
  double end = std::ldexp(1.0, width - isSigned);
  uint64_t highest = llvm::maskTrailingOnes<uint64_t>(width - isSigned);
  whole = (real >= end).select(highest, whole.resize(width));
  whole = (real < (isSigned ? -end : 0)).select(~highest, whole);
  return {isNaN(real).select(0, whole)};
}

/// Goes through i32, since upstream does not convert these casts of an i1.
template <typename Op, typename Extension>
static Numbers castBoolean(Op op, const Numbers &x) {
  Type i32 = x[0].getBuilder().getI32Type();
  if (op.getType().isInteger(1))
    return {x[0].to<Op>(i32).resize(1)};
  if (x[0].getWidth() == 1)
    return {x[0].to<Extension>(i32).template to<Op>(op.getType())};
  return {};
}

static Number isNormal(Number real) {
  APFloat least = APFloat::getSmallestNormalized(real.getSemantics());
  return isFinite(real) &
         (getMagnitudeBits(real) >= least.bitcastToAPInt().getZExtValue());
}

void snug::expandBeforeWidening(gpu::GPUFuncOp function) {
  RewritePatternSet patterns(function.getContext());
  addIntegerExpansion<math::CtPopOp>(
      patterns, [](const Numbers &x) { return countOnes(x[0]); });
  addIntegerExpansion<math::CountLeadingZerosOp>(
      patterns, [](const Numbers &x) { return countLeadingZeros(x[0]); });
  addIntegerExpansion<math::CountTrailingZerosOp>(
      patterns, [](const Numbers &x) { return countTrailingZeros(x[0]); });
  addIntegerExpansion<arith::AddUIExtendedOp>(patterns, [](const Numbers &x) {
    Number sum = x[0] + x[1];
    return Numbers{sum, sum.isBelowUnsigned(x[0])};
  });
  addIntegerExpansion<arith::MulSIExtendedOp>(
      patterns, [](const Numbers &x) { return multiplyExtended(x, true); });
  addIntegerExpansion<arith::MulUIExtendedOp>(
      patterns, [](const Numbers &x) { return multiplyExtended(x, false); });
  addExpansion<arith::FPToSIOp>(patterns, saturateConversion<arith::FPToSIOp>);
  addExpansion<arith::FPToUIOp>(patterns, saturateConversion<arith::FPToUIOp>);
  addExpansion<arith::SIToFPOp>(patterns,
                                castBoolean<arith::SIToFPOp, arith::ExtSIOp>);
  addExpansion<arith::IndexCastOp>(
      patterns, castBoolean<arith::IndexCastOp, arith::ExtSIOp>);
  addExpansion<arith::IndexCastUIOp>(
      patterns, castBoolean<arith::IndexCastUIOp, arith::ExtUIOp>);
  addExpansion<math::IsNormalOp>(
      patterns, [](auto, const Numbers &x) { return isNormal(x[0]); });
  addExpansion<math::SincosOp>(patterns, [](auto, const Numbers &x) {
    return Numbers{x[0].apply<math::SinOp>(), x[0].apply<math::CosOp>()};
  });
  (void)applyPatternsGreedily(function, std::move(patterns));
}
