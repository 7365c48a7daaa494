//===- Tensors.h - Sizes and names of tensor types --------------*- C++ -*-===//

#ifndef SNUG_TENSORIO_TENSORS_H
#define SNUG_TENSORIO_TENSORS_H

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace snug::format {

/// NumPy's own limit.
inline constexpr uint32_t maxRank = 64;

/// Stored densely, in row-major order; `I1` takes a byte that is 0 or 1.
enum class ElementType : uint8_t { I1, I8, I16, I32, I64, F16, BF16, F32, F64 };

/// It lies in the arena, unless it is state.
struct Tensor {
  ElementType type = ElementType::F32;
  std::vector<uint64_t> shape;
  uint64_t offsetBytes = 0;
  /// A call may overwrite this input, which must then be set again.
  bool donated = false;
  /// Of an integer. Kernels do not care; it tells the caller what the bits
  /// mean.
  bool isUnsigned = false;
  /// Of an input or a result, if the model gives one.
  std::string name = {};
  /// Empty if the shape is static. Otherwise each dimension has a position in
  /// `Entry::sizes`, or -1 if it is static. `shape` is then the bound, and the
  /// arena keeps the strides of the bound.
  std::vector<int32_t> sizes = {};

  bool operator==(const Tensor &) const = default;
};

uint64_t getElementBytes(ElementType type);

/// As MLIR spells it: `f32`.
std::string_view getElementName(ElementType type);

/// The same with its sign: `ui8`.
std::string describeElementType(const Tensor &tensor);

/// Both saturate at `overflowedBytes`.
uint64_t countElements(std::span<const uint64_t> shape);
uint64_t getTensorBytes(const Tensor &tensor);

/// `6x40`, or `scalar` for rank 0.
std::string describeShape(std::span<const uint64_t> shape);

} // namespace snug::format

#endif // SNUG_TENSORIO_TENSORS_H
