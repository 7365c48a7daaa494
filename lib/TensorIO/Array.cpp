//===- Array.cpp - A tensor on the host, typed as in NumPy ----------------===//

#include "snug/TensorIO/Array.h"

#include "snug/TensorIO/Tensors.h"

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

} // namespace snug::format
