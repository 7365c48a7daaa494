//===- Trigonometry.cpp - Sines and arc tangents --------------------------===//
// An angle is reduced as Payne and Hanek do: its significand is multiplied, in
// integers, by the few words of 2/pi that its exponent selects. Earlier words
// would add whole turns, and later ones nothing that counts.
//===----------------------------------------------------------------------===//

#include "MathFunctions.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using namespace snug;
using std::numbers::pi;

/// The bits of 2/pi, from 64 places before the point.
constexpr auto twoOverPi = std::to_array<uint32_t>(
    {0x00000000, 0x00000000, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0,
     0xdb629599, 0x3c439041, 0xfe5163ab, 0xdebbc561, 0xb7246e3a, 0x424dd2e0,
     0x06492eea, 0x09d1921c, 0xfe1deb1c, 0xb129a73e, 0xe88235f5, 0x2ebb4484,
     0xe99c7026, 0xb45f7e41, 0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b,
     0x1ff897ff, 0xde05980f, 0xef2f118b, 0x5a0a6d1f, 0x6d367ecf, 0x27cb09b7,
     0x4f463f66, 0x9e5fea2d, 0x7527bac7, 0xebe5f17b, 0x3d0739f7, 0x8a5292ea,
     0x6bfb5fb1, 0x1f8d5d08, 0x56033046});

/// `count` words of the table from bit `start` on, the least significant first.
static ArithValues readWindow(ArithValue start, int lastStart, int count) {
  ArithValue first = start >> 5, shift = start & 31;
  auto readWord = [&](int offset) {
    ArithValue word = start.like(twoOverPi[offset]);
    for (int position = 1; position <= lastStart / 32; ++position)
      word = first.equals(position).select(twoOverPi[position + offset], word);
    return word;
  };
  ArithValues window;
  ArithValue low = readWord(count);
  for (int offset = count; offset-- > 0;) {
    ArithValue high = readWord(offset);
    // In two steps, since a shift by 32 is undefined.
    window.push_back((high << shift) | (low >> 1 >> (shift ^ 31)));
    low = high;
  }
  return window;
}

/// The product, in as many words as `left` has.
static ArithValues multiplyWords(const ArithValues &left,
                                 const ArithValues &right) {
  ArithValue zero = left.front().like(0);
  ImplicitLocOpBuilder &builder = zero.getBuilder();
  ArithValues product(left.size(), zero);
  for (auto [place, factor] : llvm::enumerate(right)) {
    ArithValue carry = zero;
    for (size_t word = place; word < left.size(); ++word) {
      auto term =
          arith::MulUIExtendedOp::create(builder, left[word - place], factor);
      ArithValue high(builder, term.getHigh());
      for (ArithValue addend : {ArithValue(builder, term.getLow()), carry}) {
        product[word] = product[word] + addend;
        high = high + product[word].isBelowUnsigned(addend).resize(32);
      }
      carry = high;
    }
  }
  return product;
}

/// A finite magnitude as a count of right angles, modulo 4, and what is left,
/// which is within half of one.
static std::pair<ArithValue, ArithValue> reduceAngle(ArithValue magnitude) {
  FloatParts parts(magnitude);
  const llvm::fltSemantics &format = magnitude.getSemantics();
  ArithValues significand = {parts.getInteger().resize(32)};
  if (magnitude.getWidth() == 64)
    significand.push_back((parts.getInteger() >> 32).resize(32));

  // From here on, the product has two bits before its point.
  int offset = 63 - APFloat::semanticsPrecision(format);
  ArithValue start = parts.exponent.apply<arith::MaxSIOp>(-1) + offset;
  ArithValues product = multiplyWords(
      readWindow(start, APFloat::semanticsMaxExponent(format) + offset,
                 3 * significand.size()),
      significand);

  ArithValue quadrant = (product.back() + (1 << 29)) >> 30;
  product.back() = product.back() - (quadrant << 30);
  // Summing the words of a negative fraction as they are would cancel.
  ArithValue isNegative = product.back() < 0;
  ArithValue fraction = magnitude.like(0);
  for (ArithValue word : product)
    fraction = fraction * 0x1p-32 +
               isNegative.select(~word, word)
                   .to<arith::UIToFPOp>(magnitude.getElementType());
  ArithValue rest = fraction * (pi / 2 * 0x1p-30);
  ArithValue isSmall = magnitude < pi / 4;
  return {isSmall.select(0, quadrant),
          isSmall.select(magnitude, isNegative.select(-rest, rest))};
}

ArithValue snug::computeSine(ArithValue x, int rightAngles) {
  auto [quadrant, rest] = reduceAngle(x.apply<math::AbsFOp>());
  auto sumFrom = [square = rest * rest](int power) {
    return sumSeries(square, pi * pi / 16, [&](int k) {
      return std::pow(-1, k) / std::tgamma(2 * k + power + 1);
    });
  };
  ArithValue sine = rest * sumFrom(1), cosine = sumFrom(0);
  ArithValue isNegative = hasSignBit(x);
  ArithValue turned = isNegative.select(-quadrant, quadrant) + rightAngles;
  sine = isNegative.select(-sine, sine);
  ArithValue value = (turned & 1).equals(0).select(sine, cosine);
  value = (turned & 2).equals(0).select(value, -value);
  return isFinite(x).select(value, NAN);
}

ArithValue snug::computeAtan2(ArithValue y, ArithValue x) {
  ArithValue across = x.apply<math::AbsFOp>(), up = y.apply<math::AbsFOp>();
  ArithValue isSteep = up > across;
  ArithValue small = isSteep.select(across, up),
             large = isSteep.select(up, across);
  // Vulkan's division is undefined for the very largest divisors.
  ArithValue scale = (large > 0x1p100).select(x.like(0.25), 1.0);
  ArithValue ratio = (small * scale) / (large * scale);
  ratio = isInfinite(small).select(1.0, large.equals(0).select(0.0, ratio));

  constexpr double tanEighth = std::numbers::sqrt2 - 1;
  ArithValue isWide = ratio > tanEighth;
  ArithValue t = isWide.select((ratio - 1) / (ratio + 1), ratio);
  ArithValue angle = t * sumSeries(t * t, tanEighth * tanEighth, [](int k) {
                       return std::pow(-1, k) / (2 * k + 1);
                     });
  angle = isWide.select(angle + pi / 4, angle);
  angle = isSteep.select(x.like(pi / 2) - angle, angle);
  angle = hasSignBit(x).select(x.like(pi) - angle, angle);
  return (isNaN(x) | isNaN(y)).select(NAN, copySign(angle, y));
}
