//===- SizeBounds.h - The most that an index may be -------------*- C++ -*-===//

#ifndef SNUG_ANALYSIS_BUFFERS_SIZEBOUNDS_H
#define SNUG_ANALYSIS_BUFFERS_SIZEBOUNDS_H

#include "mlir/IR/OpDefinition.h"

namespace snug {

/// Each search is short, and builds on the earlier ones. So ask in the order of
/// the text.
class SizeBounds {
public:
  std::optional<int64_t> findUpperBound(mlir::OpFoldResult size);

private:
  llvm::DenseMap<mlir::Value, std::optional<int64_t>> known;
};

} // namespace snug

#endif // SNUG_ANALYSIS_BUFFERS_SIZEBOUNDS_H
