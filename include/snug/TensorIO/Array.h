//===- Array.h - A tensor on the host, typed as in NumPy --------*- C++ -*-===//

#ifndef SNUG_TENSORIO_ARRAY_H
#define SNUG_TENSORIO_ARRAY_H

#include "snug/Support/Result.h"
#include "snug/TensorIO/Tensors.h"

#include <cstddef>

namespace snug::format {

/// The values are NumPy's type codes.
enum class NumberKind : char {
  Bool = 'b',
  Signed = 'i',
  Unsigned = 'u',
  Float = 'f'
};

struct ArrayType {
  NumberKind kind = NumberKind::Float;
  uint32_t elementBytes = 4;

  bool operator==(const ArrayType &) const = default;
};

/// Dense, row-major and little-endian.
struct Array {
  ArrayType type;
  std::vector<uint64_t> shape;
  std::vector<std::byte> bytes;

  uint64_t size() const { return bytes.size() / type.elementBytes; }

  /// Of a bool or an integer, widened to 64 bits as its kind asks.
  uint64_t getInteger(uint64_t index) const;
  /// Of a floating-point number.
  double getFloat(uint64_t index) const;
  /// With as few digits as tell the value from its neighbours.
  std::string describeElement(uint64_t index) const;
};

/// As NumPy spells it: `float32`.
std::string getTypeName(ArrayType type);

/// i1 is bool, integers are signed, and bf16 travels as f32.
ArrayType getArrayType(ElementType type);

/// Fails unless `array` has the shape of `tensor` and its kind of element:
/// bool, integer or float. The error continues "it should be ...".
Status checkMatches(const Array &array, const Tensor &tensor);

/// The bytes that the device holds for `array`. Floats are rounded to nearest,
/// and an integer of the same width keeps its bits, whatever its sign. Fails as
/// `checkMatches` does, and on a value out of the tensor's range.
Result<std::vector<std::byte>> toTensorBytes(Array array, const Tensor &tensor);
Array fromTensorBytes(std::vector<std::byte> bytes, const Tensor &tensor);

} // namespace snug::format

#endif // SNUG_TENSORIO_ARRAY_H
