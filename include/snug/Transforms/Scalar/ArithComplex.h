//===- ArithComplex.h - Complex numbers as pairs of formulas ----*- C++ -*-===//

#ifndef SNUG_TRANSFORMS_SCALAR_ARITHCOMPLEX_H
#define SNUG_TRANSFORMS_SCALAR_ARITHCOMPLEX_H

#include "snug/Transforms/Scalar/ArithValue.h"

namespace snug {

struct ArithComplex {
  ArithComplex operator+(const ArithComplex &other) const {
    return {real + other.real, imaginary + other.imaginary};
  }
  ArithComplex operator-(const ArithComplex &other) const {
    return {real - other.real, imaginary - other.imaginary};
  }
  ArithComplex operator*(double factor) const {
    return {real * factor, imaginary * factor};
  }
  ArithComplex operator*(const ArithComplex &other) const {
    return {real * other.real - imaginary * other.imaginary,
            real * other.imaginary + imaginary * other.real};
  }
  ArithComplex conjugate() const { return {real, -imaginary}; }

  ArithValue real, imaginary;
};

/// exp(-2 pi i step / steps) in the float `type`, for an i32 on [0, steps). The
/// angle is reduced in integers, so this is exact to rounding at any `steps`.
ArithComplex computeUnitRoot(ArithValue step, int64_t steps, mlir::Type type);

} // namespace snug

#endif // SNUG_TRANSFORMS_SCALAR_ARITHCOMPLEX_H
