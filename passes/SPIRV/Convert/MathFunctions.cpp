//===- MathFunctions.cpp - Elementary functions of f32 and f64 ------------===//
// exp, erf and tanh of f32 are the hot ones, and get no series: the first stays
// the driver's, and the others take upstream's polynomials.
//===----------------------------------------------------------------------===//

#include "MathFunctions.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"

#include <numbers>

using namespace mlir;
using namespace snug;
using std::numbers::inv_sqrtpi, std::numbers::ln2, std::numbers::log2e,
    std::numbers::sqrt2;

static int getFractionBits(ArithValue real) {
  return APFloat::semanticsPrecision(real.getSemantics()) - 1;
}

static int getBias(ArithValue real) {
  return APFloat::semanticsMaxExponent(real.getSemantics());
}

static ArithValue getAbsolute(ArithValue x) { return x.apply<math::AbsFOp>(); }
static ArithValue getRoot(ArithValue x) { return x.apply<math::SqrtOp>(); }
static ArithValue isZero(ArithValue x) { return getMagnitudeBits(x).equals(0); }

static ArithValue toReal(ArithValue integer, ArithValue model) {
  return integer.to<arith::SIToFPOp>(model.getElementType());
}

/// Leaves a NaN as it is.
static ArithValue clamp(ArithValue x, double bound) {
  return (x > bound).select(bound, (x < -bound).select(-bound, x));
}

FloatParts::FloatParts(ArithValue real) : significand(real), exponent(real) {
  int fractionBits = getFractionBits(real), bias = getBias(real);
  int64_t unit = int64_t{1} << fractionBits;
  // A subnormal counts least values. Float arithmetic may take it for zero.
  ArithValue bits = getMagnitudeBits(real);
  ArithValue isSubnormal = bits < unit;
  bits = isSubnormal.select(toReal(bits, real).toBits(), bits);
  exponent = (bits >> fractionBits).resize(32) - bias;
  exponent = isSubnormal.select(exponent - (bias - 1 + fractionBits), exponent);
  significand = ((bits & (unit - 1)) | (bias * unit))
                    .to<arith::BitcastOp>(real.getElementType());
}

ArithValue FloatParts::getInteger() const {
  int64_t unit = int64_t{1} << getFractionBits(significand);
  return (significand.toBits() & (unit - 1)) | unit;
}

ArithValue snug::sumSeries(ArithValue x, double largest,
                           function_ref<double(int)> coefficient) {
  double negligible = std::ldexp(coefficient(0), -getFractionBits(x) - 3);
  int count = 1;
  while (std::abs(coefficient(count)) * std::pow(largest, count) > negligible)
    ++count;
  ArithValue sum = x.like(coefficient(--count));
  while (count > 0)
    sum = sum.apply<math::FmaOp>(x, coefficient(--count));
  return sum;
}

/// `x * 2^exponent`, for up to twice the exponents that the type has.
static ArithValue scale(ArithValue x, ArithValue exponent) {
  ArithValue half = exponent.apply<arith::ShRSIOp>(1);
  for (ArithValue part : {half, exponent - half})
    x = x * ((part + getBias(x)).resize(x.getWidth()) << getFractionBits(x))
                .to<arith::BitcastOp>(x.getElementType());
  return x;
}

//===----------------------------------------------------------------------===//
// Exponentials
//===----------------------------------------------------------------------===//

/// Any power of two past this overflows, or underflows.
static double getExponentLimit(ArithValue x) { return 1.5 * getBias(x); }

/// `2^whole * e^rest`, where `rest` is within half of ln 2.
static ArithValue raiseTwo(ArithValue whole, ArithValue rest) {
  ArithValue series =
      sumSeries(rest, ln2 / 2, [](int k) { return 1 / std::tgamma(k + 1); });
  return scale(series,
               whole.to<arith::FPToSIOp>(whole.getBuilder().getI32Type()));
}

static ArithValue computeExp2(ArithValue x) {
  x = clamp(x, getExponentLimit(x));
  ArithValue whole = x.apply<math::RoundEvenOp>();
  return raiseTwo(whole, (x - whole) * ln2);
}

static ArithValue computeExp(ArithValue x) {
  // The first part of ln 2 is so short that its multiples are exact.
  constexpr double ln2High = 0x1.63p-1, ln2Low = -2.1219444005469058277e-4;
  x = clamp(x, getExponentLimit(x) * ln2);
  ArithValue whole = (x * log2e).apply<math::RoundEvenOp>();
  return raiseTwo(whole, x - whole * ln2High - whole * ln2Low);
}

/// Vulkan lets the driver's exp give any number for a NaN, as SwiftShader does.
static ArithValue computeFastExp(ArithValue x) {
  if (x.getWidth() > 32)
    return computeExp(x);
  return isNaN(x).select(x, x.apply<spirv::GLExpOp>());
}

static ArithValue computeExpm1(ArithValue x) {
  ArithValue series =
      x * sumSeries(x, ln2, [](int k) { return 1 / std::tgamma(k + 2); });
  return (getAbsolute(x) < ln2).select(series, computeExp(x) - 1);
}

/// `(e^|x| + sign * e^-|x|) / 2`. The first power alone may overflow.
static ArithValue averagePowers(ArithValue x, double sign) {
  ArithValue root = computeExp(getAbsolute(x) * 0.5);
  ArithValue inverse = x.like(1) / root;
  return root * 0.5 * root + inverse * (sign / 2) * inverse;
}

static ArithValue computeCosh(ArithValue x) { return averagePowers(x, 1); }

static ArithValue computeSinh(ArithValue x) {
  ArithValue series =
      x * sumSeries(x * x, 1, [](int k) { return 1 / std::tgamma(2 * k + 2); });
  return (getAbsolute(x) < 1).select(series, copySign(averagePowers(x, -1), x));
}

static ArithValue computeTanh(ArithValue x) {
  ArithValue grown = computeExpm1(clamp(getAbsolute(x), 20) * 2);
  return copySign(grown / (grown + 2), x);
}

//===----------------------------------------------------------------------===//
// Logarithms
//===----------------------------------------------------------------------===//

/// `log(1 + f)`, where that sum is within a factor of sqrt 2 of 1.
static ArithValue logNearOne(ArithValue f) {
  ArithValue t = f / (f + 2);
  double largest = (sqrt2 - 1) / (sqrt2 + 1);
  return t * sumSeries(t * t, largest * largest,
                       [](int k) { return 2.0 / (2 * k + 1); });
}

/// `|x|` as a power of two, and a factor that is `1 + f` for `logNearOne`.
static std::pair<ArithValue, ArithValue> splitNearOne(ArithValue x) {
  auto [significand, exponent] = FloatParts(x);
  ArithValue isHigh = significand > sqrt2;
  return {toReal(exponent + isHigh.resize(32), x),
          isHigh.select(significand * 0.5, significand) - 1};
}

/// `value`, unless `x` has no finite logarithm.
static ArithValue guardLog(ArithValue x, ArithValue value) {
  value = hasSignBit(x).select(NAN, isFinite(x).select(value, x));
  return isZero(x).select(-INFINITY, value);
}

/// In the base whose natural logarithm is `logBase`.
static ArithValue computeLog(ArithValue x, double logBase = 1) {
  auto [power, f] = splitNearOne(x);
  return guardLog(x, power * (ln2 / logBase) + logNearOne(f) * (1 / logBase));
}

static ArithValue computeLog1p(ArithValue x) {
  ArithValue sum = x + 1;
  auto [power, f] = splitNearOne(sum);
  ArithValue isNear = power.equals(0);
  ArithValue value = logNearOne(isNear.select(x, f));
  value = guardLog(sum, isNear.select(value, power * ln2 + value));
  // Half of the very least numbers is subnormal, and may be flushed.
  return (getAbsolute(x) < 0x1p-60).select(x, value);
}

/// `log(x + sqrt(x^2 +- 1))`, given that sum less 1. For a large `x` the square
/// overflows, and the sum is twice `x`.
static ArithValue logOfHyperbola(ArithValue x, ArithValue excess) {
  ArithValue isLarge = x > 0x1p60;
  ArithValue value = computeLog1p(isLarge.select(x, excess));
  return isLarge.select(value + ln2, value);
}

static ArithValue computeAsinh(ArithValue x) {
  ArithValue a = getAbsolute(x), square = a * a;
  return copySign(logOfHyperbola(a, a + square / (getRoot(square + 1) + 1)), x);
}

static ArithValue computeAcosh(ArithValue x) {
  ArithValue t = x - 1;
  return (x >= 1).select(logOfHyperbola(x, t + getRoot(t * (t + 2))), NAN);
}

static ArithValue computeAtanh(ArithValue x) {
  ArithValue a = getAbsolute(x);
  ArithValue value = computeLog1p(a * 2 / (x.like(1) - a)) * 0.5;
  return (a <= 1).select(copySign(a.equals(1).select(INFINITY, value), x), NAN);
}

//===----------------------------------------------------------------------===//
// Powers and remainders
//===----------------------------------------------------------------------===//

/// `|x|^y`, for finite numbers and an `x` other than zero.
static ArithValue raiseMagnitude(ArithValue x, ArithValue y) {
  auto [power, f] = splitNearOne(x);
  // Half of the bits of `y` at a time have an exact product with `power`.
  y = clamp(y, 0x1p80);
  ArithValue high = (y.toBits() & (int64_t{-1} << (getFractionBits(x) / 2 + 1)))
                        .to<arith::BitcastOp>(x.getElementType());
  ArithValue large = high * power;
  ArithValue small = (y - high) * power + y * (logNearOne(f) * log2e);
  ArithValue whole =
      clamp(large + small, getExponentLimit(x)).apply<math::RoundEvenOp>();
  ArithValue value = raiseTwo(whole, clamp(large - whole + small, 1) * ln2);

  // Repeated squaring is exact where it can be, which callers who convert the
  // result to an integer count on.
  constexpr int countBits = 4;
  ArithValue count = y.to<arith::FPToSIOp>(x.getBuilder().getI32Type()) &
                     ((1 << countBits) - 1);
  ArithValue product = x.like(1), square = getAbsolute(x);
  for (int bit = 0; bit < countBits; ++bit, square = square * square)
    product = (count & (1 << bit)).equals(0).select(product, product * square);
  return toReal(count, x).equals(y).select(product, value);
}

static ArithValue computePow(ArithValue x, ArithValue y) {
  auto isWhole = [](ArithValue real) {
    return real.apply<math::FloorOp>().equals(real);
  };
  ArithValue a = getAbsolute(x);
  ArithValue extreme = ((a > 1) ^ hasSignBit(y)).select(x.like(INFINITY), 0.0);
  ArithValue isOrdinary = isFinite(x) & ~isZero(x);
  ArithValue value =
      (isOrdinary & isFinite(y)).select(raiseMagnitude(x, y), extreme);
  value = a.equals(1).select(1.0, value);
  value = (isWhole(y) & ~isWhole(y * 0.5)).select(copySign(value, x), value);
  ArithValue isComplex = hasSignBit(x) & isOrdinary & ~isWhole(y);
  value = (isComplex | isNaN(x) | isNaN(y)).select(NAN, value);
  return (isZero(y) | x.equals(1)).select(1.0, value);
}

static ArithValue computeCbrt(ArithValue x) {
  auto [significand, exponent] = FloatParts(x);
  ArithValue third = exponent.apply<arith::FloorDivSIOp>(3);
  ArithValue cube = scale(significand, exponent - third * 3);
  // A line is within 12% on [1, 8), and each of Newton's steps squares that.
  ArithValue root = cube * 0.14 + 0.96;
  for (int bits = 3; bits <= getFractionBits(x); bits *= 2)
    root = root - (root - cube / (root * root)) * (1.0 / 3);
  return (isFinite(x) & ~isZero(x)).select(copySign(scale(root, third), x), x);
}

/// Exact, as C's fmod is: long division of the significands, as many places at
/// a time as their integers have to spare.
static ArithValue computeRemainder(ArithValue x, ArithValue y) {
  ImplicitLocOpBuilder &builder = x.getBuilder();
  FloatParts dividend(x), divisor(y);
  int fractionBits = getFractionBits(x);
  int spareBits = x.getWidth() - fractionBits - 1;
  ArithValue modulus = divisor.getInteger(), rest = dividend.getInteger();
  ArithValue places = dividend.exponent - divisor.exponent;
  auto advance = [&](ArithValue value, ArithValue donePlaces) {
    ArithValue count = (places - donePlaces)
                           .apply<arith::MaxSIOp>(0)
                           .apply<arith::MinSIOp>(spareBits);
    return (value << count.resize(x.getWidth())).apply<arith::RemUIOp>(modulus);
  };
  if (x.getWidth() == 32) {
    // Unrolled, since some drivers limit the iterations of all loops together.
    for (int done = 0; done < 2 * getBias(x) + fractionBits; done += spareBits)
      rest = advance(rest, places.like(done));
  } else {
    Value start = places.like(0), step = places.like(spareBits);
    auto loop = scf::ForOp::create(
        builder, start, places.apply<arith::MaxSIOp>(1), step, Value(rest));
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(loop.getBody());
    scf::YieldOp::create(builder,
                         Value(advance({builder, loop.getRegionIterArg(0)},
                                       {builder, loop.getInductionVar()})));
    rest = {builder, loop.getResult(0)};
  }
  ArithValue value = scale(toReal(rest, x), divisor.exponent - fractionBits);
  value =
      (getMagnitudeBits(x) < getMagnitudeBits(y)).select(x, copySign(value, x));
  return (isFinite(x) & ~isNaN(y) & ~isZero(y)).select(value, NAN);
}

//===----------------------------------------------------------------------===//
// The rest
//===----------------------------------------------------------------------===//

/// Below this erf is a series; from it on erfc is a continued fraction.
constexpr double erfTail = 1.5;

static ArithValue erfNearZero(ArithValue x) {
  return x * sumSeries(x * x, erfTail * erfTail, [](int k) {
           return 2 * inv_sqrtpi * std::pow(-1, k) / std::tgamma(k + 1) /
                  (2 * k + 1);
         });
}

static ArithValue erfcOfTail(ArithValue x) {
  ArithValue a = clamp(getAbsolute(x), 30), fraction = a;
  for (int k = 96; k > 0; --k)
    fraction = a + a.like(k / 2.0) / fraction;
  return computeExp(-(a * a)) * inv_sqrtpi / fraction;
}

static ArithValue computeErf(ArithValue x) {
  ArithValue tail = copySign(x.like(1) - erfcOfTail(x), x);
  return (getAbsolute(x) < erfTail).select(erfNearZero(x), tail);
}

static ArithValue computeErfc(ArithValue x) {
  ArithValue tail = erfcOfTail(x);
  tail = hasSignBit(x).select(x.like(2) - tail, tail);
  return (getAbsolute(x) < erfTail).select(x.like(1) - erfNearZero(x), tail);
}

static ArithValue computeTrunc(ArithValue x) {
  return copySign(getAbsolute(x).apply<math::FloorOp>(), x);
}

/// A sum that is large enough has no room for a fraction. Debian 12's lavapipe
/// gets ties of f64 wrong.
static ArithValue computeRoundEven(ArithValue x) {
  double large = std::ldexp(1.0, getFractionBits(x));
  ArithValue a = getAbsolute(x);
  return (a < large).select(copySign(a + large - large, x), x);
}

static ArithValue computeRound(ArithValue x) {
  ArithValue a = getAbsolute(x), whole = a.apply<math::FloorOp>();
  return copySign((a - whole >= 0.5).select(whole + 1, whole), x);
}

/// The other side of a right triangle whose hypotenuse is 1.
static ArithValue getOtherSide(ArithValue x) {
  ArithValue square = (x.like(1) - x) * (x + 1);
  return (square >= 0).select(getRoot(square), NAN);
}

template <typename Op>
static void addUnary(RewritePatternSet &patterns,
                     ArithValue (*compute)(ArithValue),
                     unsigned leastWidth = 32) {
  addExpansion<Op>(patterns, [=](Op, const ArithValues &x) {
    return x[0].getWidth() >= leastWidth ? ArithValues{compute(x[0])}
                                         : ArithValues();
  });
}

template <typename Op>
static void addBinary(RewritePatternSet &patterns,
                      ArithValue (*compute)(ArithValue, ArithValue)) {
  addExpansion<Op>(
      patterns, [=](Op, const ArithValues &x) { return compute(x[0], x[1]); });
}

void snug::populateFunctionPatterns(RewritePatternSet &patterns) {
  addUnary<math::ExpOp>(patterns, computeFastExp);
  addUnary<math::TanhOp>(patterns, computeTanh, 64);
  addUnary<math::ErfOp>(patterns, computeErf, 64);
  addUnary<math::ErfcOp>(patterns, computeErfc, 64);
  addUnary<math::RoundEvenOp>(patterns, computeRoundEven, 64);
  addUnary<math::Exp2Op>(patterns, computeExp2);
  addUnary<math::ExpM1Op>(patterns, computeExpm1);
  addUnary<math::SinhOp>(patterns, computeSinh);
  addUnary<math::CoshOp>(patterns, computeCosh);
  addUnary<math::LogOp>(patterns, [](ArithValue x) { return computeLog(x); });
  addUnary<math::Log2Op>(patterns,
                         [](ArithValue x) { return computeLog(x, ln2); });
  addUnary<math::Log10Op>(
      patterns, [](ArithValue x) { return computeLog(x, std::numbers::ln10); });
  addUnary<math::Log1pOp>(patterns, computeLog1p);
  addUnary<math::AsinhOp>(patterns, computeAsinh);
  addUnary<math::AcoshOp>(patterns, computeAcosh);
  addUnary<math::AtanhOp>(patterns, computeAtanh);
  addUnary<math::SinOp>(patterns,
                        [](ArithValue x) { return computeSine(x, 0); });
  addUnary<math::CosOp>(patterns,
                        [](ArithValue x) { return computeSine(x, 1); });
  addUnary<math::TanOp>(patterns, [](ArithValue x) {
    ArithValue sine = computeSine(x, 0);
    return sine / computeSine(x, 1);
  });
  addUnary<math::AsinOp>(
      patterns, [](ArithValue x) { return computeAtan2(x, getOtherSide(x)); });
  addUnary<math::AcosOp>(
      patterns, [](ArithValue x) { return computeAtan2(getOtherSide(x), x); });
  addUnary<math::AtanOp>(
      patterns, [](ArithValue x) { return computeAtan2(x, x.like(1)); });
  addUnary<math::CbrtOp>(patterns, computeCbrt);
  addUnary<math::TruncOp>(patterns, computeTrunc);
  addUnary<math::RoundOp>(patterns, computeRound);
  addUnary<math::IsNaNOp>(patterns, isNaN);
  addUnary<math::IsInfOp>(patterns, isInfinite);
  addUnary<math::IsFiniteOp>(patterns, isFinite);
  addBinary<math::Atan2Op>(patterns, computeAtan2);
  addBinary<math::CopySignOp>(patterns, copySign);
  addBinary<math::PowFOp>(patterns, computePow);
  addBinary<arith::RemFOp>(patterns, computeRemainder);
}
