//===- StateEncoding.h - Compressed state, in kernels -----------*- C++ -*-===//

#ifndef SNUG_PASSES_CONSTANTS_STATEENCODING_H
#define SNUG_PASSES_CONSTANTS_STATEENCODING_H

#include "snug/Dialect/Snug.h"

namespace snug {

/// The forms of `format::StateCodec`. Tensors keep their dimensions, but with
/// groups the last has another length, and only whole rows can be encoded.
struct StateEncoding {
  mlir::RankedTensorType getStoredType(mlir::Type decoded) const;
  mlir::Value encode(mlir::ImplicitLocOpBuilder &builder,
                     mlir::Value tensor) const;
  /// In ops that loads compute.
  mlir::Value decode(mlir::ImplicitLocOpBuilder &builder, mlir::Value stored,
                     mlir::Type decoded) const;

  /// The elements that share a scale; 0 for f16.
  int64_t groupSize = 0;
  /// Convert f16 by integer arithmetic, since a GPU's own conversions may take
  /// a subnormal for zero.
  bool convertsByBits = false;
};

} // namespace snug

#endif // SNUG_PASSES_CONSTANTS_STATEENCODING_H
