//===- Array.cpp - A tensor on the host, typed as in NumPy ----------------===//

#include "snug/Format/Array.h"

#include "snug/Format/Tensors.h"

#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

namespace snug::format {
namespace {

template <typename Value>
Value load(const std::vector<std::byte> &bytes, uint64_t index) {
  Value value;
  std::memcpy(&value, &bytes[index * sizeof(Value)], sizeof(Value));
  return value;
}

template <typename From, typename To>
std::vector<std::byte> convertEach(const std::vector<std::byte> &bytes,
                                   To (*convert)(From)) {
  uint64_t count = bytes.size() / sizeof(From);
  std::vector<std::byte> converted(count * sizeof(To));
  for (uint64_t index = 0; index < count; ++index) {
    To value = convert(load<From>(bytes, index));
    std::memcpy(&converted[index * sizeof(To)], &value, sizeof(To));
  }
  return converted;
}

float widenF16(uint16_t bits) {
  int exponent = bits >> 10 & 0x1f;
  auto fraction = static_cast<float>(bits & 0x3ff);
  float magnitude = std::ldexp(fraction + 0x400, exponent - 25);
  if (exponent == 0)
    magnitude = std::ldexp(fraction, -24);
  else if (exponent == 0x1f)
    magnitude = fraction == 0 ? std::numeric_limits<float>::infinity()
                              : std::numeric_limits<float>::quiet_NaN();
  return bits >> 15 ? -magnitude : magnitude;
}

float widenBF16(uint16_t bits) {
  return std::bit_cast<float>(uint32_t{bits} << 16);
}

/// To nearest, ties to even.
uint16_t narrowToBF16(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  if (std::isnan(value)) // Rounding could make it an infinity, or a zero.
    return bits >> 16 | 0x40;
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/// NumPy takes any nonzero byte as true.
uint8_t normalizeBool(uint8_t byte) { return byte != 0; }

template <typename Number>
std::string toText(Number number) {
  std::array<char, 32> text;
  return {text.data(),
          std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

} // namespace

uint64_t Array::getInteger(uint64_t index) const {
  uint64_t value = 0;
  std::memcpy(&value, &bytes[index * type.elementBytes], type.elementBytes);
  if (type.kind == NumberKind::Bool)
    return value != 0;
  unsigned spareBits = 64 - 8 * type.elementBytes;
  if (type.kind == NumberKind::Signed)
    return static_cast<int64_t>(value << spareBits) >> spareBits;
  return value;
}

double Array::getFloat(uint64_t index) const {
  if (type.elementBytes == sizeof(double))
    return load<double>(bytes, index);
  if (type.elementBytes == sizeof(float))
    return load<float>(bytes, index);
  return widenF16(load<uint16_t>(bytes, index));
}

std::string Array::describeElement(uint64_t index) const {
  if (type.kind == NumberKind::Bool)
    return getInteger(index) ? "true" : "false";
  if (type.kind == NumberKind::Signed)
    return toText(static_cast<int64_t>(getInteger(index)));
  if (type.kind == NumberKind::Unsigned)
    return toText(getInteger(index));
  double value = getFloat(index);
  if (std::isnan(value))
    return "nan";
  return type.elementBytes == sizeof(double)
             ? toText(value)
             : toText(static_cast<float>(value));
}

std::string getTypeName(ArrayType type) {
  if (type.kind == NumberKind::Bool)
    return "bool";
  std::string bits = std::to_string(8 * type.elementBytes);
  if (type.kind == NumberKind::Float)
    return "float" + bits;
  return (type.kind == NumberKind::Signed ? "int" : "uint") + bits;
}

ArrayType getArrayType(ElementType type) {
  auto elementBytes = static_cast<uint32_t>(getElementBytes(type));
  switch (type) {
  case ElementType::I1:
    return {NumberKind::Bool, elementBytes};
  case ElementType::I8:
  case ElementType::I16:
  case ElementType::I32:
  case ElementType::I64:
    return {NumberKind::Signed, elementBytes};
  case ElementType::BF16:
    return {NumberKind::Float, sizeof(float)};
  case ElementType::F16:
  case ElementType::F32:
  case ElementType::F64:
    break;
  }
  return {NumberKind::Float, elementBytes};
}

Status checkMatches(const Array &array, const Tensor &tensor) {
  ArrayType given = array.type;
  if (given.kind == NumberKind::Unsigned)
    given.kind = NumberKind::Signed;
  ArrayType needed = getArrayType(tensor.type);
  if (given == needed && array.shape == tensor.shape)
    return {};
  return Error{describeShape(tensor.shape) + " " +
               std::string(getElementName(tensor.type)) + " (NumPy's " +
               getTypeName(needed) + "), not " + describeShape(array.shape) +
               " " + getTypeName(array.type)};
}

std::vector<std::byte> toTensorBytes(Array array, const Tensor &tensor) {
  if (tensor.type == ElementType::BF16)
    return convertEach(array.bytes, narrowToBF16);
  if (tensor.type == ElementType::I1)
    return convertEach(array.bytes, normalizeBool);
  return std::move(array.bytes);
}

Array fromTensorBytes(std::vector<std::byte> bytes, const Tensor &tensor) {
  if (tensor.type == ElementType::BF16)
    bytes = convertEach(bytes, widenBF16);
  return {getArrayType(tensor.type), tensor.shape, std::move(bytes)};
}

} // namespace snug::format
