//===- StaticLayout.h - Where a memref's elements lie -----------*- C++ -*-===//

#ifndef SNUG_ANALYSIS_STATICLAYOUT_H
#define SNUG_ANALYSIS_STATICLAYOUT_H

#include "mlir/IR/BuiltinTypes.h"

namespace snug {

/// In elements. A dimension of extent 1 never steps, so its stride is 0 here,
/// and layouts that place the elements alike are equal.
struct StaticLayout {
  int64_t offset = 0;
  llvm::SmallVector<int64_t> strides;

  bool operator==(const StaticLayout &) const = default;
};

/// None if the shape, a stride or the offset is known only at run time. A type
/// without elements has an offset and strides of 0.
std::optional<StaticLayout> getStaticLayout(mlir::MemRefType type);

/// Whether the elements follow each other in row-major order, from any offset.
bool isDenseRowMajor(mlir::MemRefType type);

} // namespace snug

#endif // SNUG_ANALYSIS_STATICLAYOUT_H
