//===- SearchScales.h - The scale of least error for each group -*- C++ -*-===//

#ifndef SNUG_PASSES_CONSTANTS_SEARCHSCALES_H
#define SNUG_PASSES_CONSTANTS_SEARCHSCALES_H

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

/// A bf16 for each box of `groups` elements of `weight`. It is for recipes.
mlir::Value searchScales(mlir::ImplicitLocOpBuilder &builder,
                         mlir::Value weight, llvm::ArrayRef<int64_t> groups,
                         CodeRange range);

} // namespace snug

#endif // SNUG_PASSES_CONSTANTS_SEARCHSCALES_H
