//===- MathFunctions.h - Elementary functions of f32 and f64 ----*- C++ -*-===//
// Vulkan leaves its own undefined for many arguments, bounds only their
// absolute error near zero, and has none for f64. These reduce the argument
// exactly, then sum a Taylor series as far as the type's precision asks, so one
// formula serves both types. Special values follow C's library.
//===----------------------------------------------------------------------===//

#ifndef SNUG_PASSES_SPIRV_CONVERT_MATHFUNCTIONS_H
#define SNUG_PASSES_SPIRV_CONVERT_MATHFUNCTIONS_H

#include "snug/Transforms/Scalar/ArithValue.h"

namespace snug {

/// A finite magnitude other than zero, subnormal or not, is
/// `significand * 2^exponent`.
struct FloatParts {
  explicit FloatParts(ArithValue real);

  /// In [1, 2).
  ArithValue significand;
  /// An i32.
  ArithValue exponent;

  /// The significand, with its point moved to the right end.
  ArithValue getInteger() const;
};

/// The sum of `coefficient(k) * x^k`, up to the first term that no longer
/// counts where `|x|` is `largest`.
ArithValue sumSeries(ArithValue x, double largest,
                     llvm::function_ref<double(int)> coefficient);

/// The sine of `x` plus that many right angles.
ArithValue computeSine(ArithValue x, int rightAngles);
ArithValue computeAtan2(ArithValue y, ArithValue x);

/// Replaces the float ops of arith and math that a driver cannot be trusted
/// with, or lacks.
void populateFunctionPatterns(mlir::RewritePatternSet &patterns);

} // namespace snug

#endif // SNUG_PASSES_SPIRV_CONVERT_MATHFUNCTIONS_H
