//===- CodeRange.h - Round floats to signed codes ---------------*- C++ -*-===//

#ifndef SNUG_PASSES_CONSTANTS_CODERANGE_H
#define SNUG_PASSES_CONSTANTS_CODERANGE_H

#include "snug/Transforms/Scalar/ArithValue.h"

namespace snug {

/// The signed codes of a number of bits. With 8, -128 is left out.
struct CodeRange {
  explicit CodeRange(unsigned bits)
      : highest((1 << (bits - 1)) - 1), lowest(std::max(-highest - 1, -127)) {}

  /// The nearest code to `element` in steps of `scale`, as an f32.
  ArithValue round(ArithValue element, ArithValue scale) const;

  int highest, lowest;
};

/// An f32 for any float.
ArithValue toF32(ArithValue real);

} // namespace snug

#endif // SNUG_PASSES_CONSTANTS_CODERANGE_H
