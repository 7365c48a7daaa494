//===- Compression.h - What the compressing passes leave --------*- C++ -*-===//

#ifndef SNUG_PASSES_COMPRESSION_H
#define SNUG_PASSES_COMPRESSION_H

#include "snug/Dialect/Snug.h"

namespace snug {

/// What became of one large weight or state. A state has no errors.
struct WeightOutcome {
  std::string name;
  std::string location;
  /// Why it is stored as it was; empty if it is compressed.
  std::string whyKept;
  uint64_t originalBytes = 0;
  /// Values and scales.
  uint64_t storedBytes = 0;
  /// The root mean square of the error, over that of the weight.
  double relativeRmsError = 0;
  double maxAbsoluteError = 0;
};

struct Compression {
  /// Empty if none was asked for.
  std::string format;
  std::vector<WeightOutcome> weights;
};

/// These keep it on the module, as `snug.compression`, for the report.
void setCompression(mlir::ModuleOp module, const Compression &compression);
Compression getCompression(mlir::ModuleOp module);

/// Likewise, as `snug.state_compression`.
void setStateCompression(mlir::ModuleOp module, const Compression &compression);
Compression getStateCompression(mlir::ModuleOp module);

} // namespace snug

#endif // SNUG_PASSES_COMPRESSION_H
