//===- StridedBytes.h - The bytes of a strided memref -----------*- C++ -*-===//

#ifndef SNUG_PASSES_MEMORY_VERIFY_STRIDEDBYTES_H
#define SNUG_PASSES_MEMORY_VERIFY_STRIDEDBYTES_H

#include "mlir/IR/BuiltinTypes.h"

namespace snug::verify {

/// The bytes [begin, end).
struct ByteRange {
  int64_t begin = 0;
  int64_t end = 0;

  bool operator==(const ByteRange &) const = default;
  bool empty() const { return begin == end; }
  bool overlaps(ByteRange other) const {
    return std::max(begin, other.begin) < std::min(end, other.end);
  }
};

struct ElementSize {
  int64_t sizeBytes = 1;
  int64_t alignmentBytes = 1;
};

/// As LLVM stores it in an array near `scope`. Nothing if it is not made of a
/// known count of numbers.
std::optional<ElementSize> getElementSize(mlir::Type type,
                                          mlir::Operation *scope);

/// Where each element lies, in row-major order. Dimensions are merged wherever
/// that keeps the order, so a reshape has the same bytes as its source.
struct StridedBytes {
  struct Dimension {
    int64_t count = 0;
    int64_t strideBytes = 0;

    bool operator==(const Dimension &) const = default;
  };

  int64_t firstByte = 0;
  int64_t elementBytes = 0;
  llvm::SmallVector<Dimension, 4> dimensions;
  /// From the lowest byte to the highest. It saturates at the limits of 64
  /// bits.
  ByteRange span;

  bool operator==(const StridedBytes &) const = default;
};

/// Of a `memref` whose aligned pointer is at `baseBytes`. Nothing unless its
/// shape and strided layout are static.
std::optional<StridedBytes> getStridedBytes(mlir::Value memref,
                                            int64_t baseBytes);

/// Exact, except that a search of over a million steps answers yes.
bool mayShareBytes(const StridedBytes &first, const StridedBytes &second);

} // namespace snug::verify

#endif // SNUG_PASSES_MEMORY_VERIFY_STRIDEDBYTES_H
