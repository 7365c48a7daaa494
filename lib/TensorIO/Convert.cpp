//===- Convert.cpp - Between NumPy's types and the device's ---------------===//

#include "snug/TensorIO/Array.h"

#include "snug/Support/Try.h"
#include "snug/TensorIO/Tensors.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <optional>

namespace snug::format {
namespace {

ArrayType getArrayTypeOf(const Tensor &tensor) {
  ArrayType type = getArrayType(tensor.type);
  if (tensor.isUnsigned)
    type.kind = NumberKind::Unsigned;
  return type;
}

std::string describeNeeded(const Tensor &tensor) {
  return describeShape(tensor.shape) + " " + describeElementType(tensor) +
         " (NumPy's " + getTypeName(getArrayTypeOf(tensor)) + ")";
}

NumberKind ignoreSign(NumberKind kind) {
  return kind == NumberKind::Unsigned ? NumberKind::Signed : kind;
}

/// Rounds once, to nearest with ties to even. Fails where a finite value would
/// become infinite.
std::optional<uint64_t> encodeFloat(double value, int exponentBits,
                                    int fractionBits) {
  uint64_t sign = uint64_t{std::signbit(value)}
                  << (exponentBits + fractionBits);
  uint64_t infinity = ((uint64_t{1} << exponentBits) - 1) << fractionBits;
  if (std::isnan(value))
    return sign | infinity | uint64_t{1} << (fractionBits - 1);
  if (std::isinf(value))
    return sign | infinity;
  int minExponent = 2 - (1 << (exponentBits - 1));
  int exponent =
      value == 0 ? minExponent : std::max(std::ilogb(value), minExponent);
  auto significand = static_cast<uint64_t>(
      std::nearbyint(std::ldexp(std::abs(value), fractionBits - exponent)));
  // The leading bit, or a carry out of it, adds to the exponent's field.
  uint64_t bits =
      (static_cast<uint64_t>(exponent - minExponent) << fractionBits) +
      significand;
  return bits < infinity ? std::optional(sign | bits) : std::nullopt;
}

std::optional<uint64_t> encodeInteger(const Array &array, uint64_t index,
                                      const Tensor &tensor) {
  uint64_t bits = array.getInteger(index);
  bool isNegative = array.type.kind == NumberKind::Signed && bits >> 63 != 0;
  uint64_t top =
      (isNegative ? ~bits : bits) >> (8 * getElementBytes(tensor.type) - 1);
  bool fits = tensor.isUnsigned ? !isNegative && top <= 1 : top == 0;
  return fits ? std::optional(bits) : std::nullopt;
}

/// The low bytes of the result are the element.
std::optional<uint64_t> encodeElement(const Array &array, uint64_t index,
                                      const Tensor &tensor) {
  switch (tensor.type) {
  case ElementType::I1:
    return array.getInteger(index);
  case ElementType::F16:
    return encodeFloat(array.getFloat(index), 5, 10);
  case ElementType::BF16:
    return encodeFloat(array.getFloat(index), 8, 7);
  case ElementType::F32:
    return encodeFloat(array.getFloat(index), 8, 23);
  case ElementType::F64:
    return std::bit_cast<uint64_t>(array.getFloat(index));
  default:
    return encodeInteger(array, index, tensor);
  }
}

} // namespace

Status checkMatches(const Array &array, const Tensor &tensor) {
  if (ignoreSign(array.type.kind) == getArrayType(tensor.type).kind &&
      array.shape == tensor.shape)
    return {};
  return Error{describeNeeded(tensor) + ", not " + describeShape(array.shape) +
               " " + getTypeName(array.type)};
}

Result<std::vector<std::byte>> toTensorBytes(Array array,
                                             const Tensor &tensor) {
  SNUG_TRY(checkMatches(array, tensor));
  uint64_t elementBytes = getElementBytes(tensor.type);
  // NumPy takes any nonzero byte as true, and its 16-bit float is not bf16.
  if (array.type.elementBytes == elementBytes &&
      tensor.type != ElementType::I1 && tensor.type != ElementType::BF16)
    return std::move(array.bytes);
  std::vector<std::byte> bytes(array.size() * elementBytes);
  for (uint64_t index = 0; index < array.size(); ++index) {
    std::optional<uint64_t> bits = encodeElement(array, index, tensor);
    if (!bits)
      return Error{describeNeeded(tensor) + ", which cannot hold " +
                   array.describeElement(index) + " (element " +
                   std::to_string(index) + ")"};
    std::memcpy(&bytes[index * elementBytes], &*bits, elementBytes);
  }
  return bytes;
}

Array fromTensorBytes(std::vector<std::byte> bytes, const Tensor &tensor) {
  if (tensor.type == ElementType::BF16) { // The upper half of an f32.
    std::vector<std::byte> wide(2 * bytes.size());
    for (size_t offset = 0; offset < bytes.size(); offset += 2)
      std::memcpy(&wide[2 * offset + 2], &bytes[offset], 2);
    bytes = std::move(wide);
  }
  return {getArrayTypeOf(tensor), tensor.shape, std::move(bytes)};
}

} // namespace snug::format
