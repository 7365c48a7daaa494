//===- StaticLayout.h - Where a memref's elements lie -----------*- C++ -*-===//

#ifndef SNUG_DIALECT_STATICLAYOUT_H
#define SNUG_DIALECT_STATICLAYOUT_H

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

/// The positions [begin, end), in elements.
struct ElementSpan {
  int64_t begin = 0;
  int64_t end = 0;
};

/// From the lowest element of a static layout to its highest.
ElementSpan getSpan(mlir::MemRefType type);

/// The static layout `type` as seen from position `origin`. Layouts that then
/// place their elements alike give the same type.
mlir::MemRefType rebase(mlir::MemRefType type, int64_t origin);

/// Whether the elements follow each other in row-major order, from any offset.
bool isDenseRowMajor(mlir::MemRefType type);

} // namespace snug

#endif // SNUG_DIALECT_STATICLAYOUT_H
