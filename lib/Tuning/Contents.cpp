//===- Contents.cpp - What candidates are given, and must give ------------===//
// Floats are sixteenths, so that a sum of products is exact in any order. A
// kernel that rounds or compares such a sum then agrees with itself.
//===----------------------------------------------------------------------===//

#include "Contents.h"

#include "snug/TensorIO/Compare.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <random>

namespace snug::tuning {
namespace {

using format::ElementType;

/// A NaN in each float type; and an integer that kernels seldom give.
constexpr uint64_t dirtyFloat = ~uint64_t{0}, dirtyInteger = 0xa5a5a5a5a5a5a5a5;

bool isFloat(ElementType type) {
  return format::getArrayType(type).kind == format::NumberKind::Float;
}

/// The bits of each float that a binding may hold.
std::vector<uint64_t> listFloats(ElementType type, Signs signs) {
  std::vector<uint64_t> floats;
  for (int count = signs == Signs::Mixed ? -16 : 1; count <= 16; ++count) {
    auto value = std::bit_cast<std::array<std::byte, 8>>(count / 16.0);
    Result<Bytes> bytes = format::toTensorBytes(
        {{format::NumberKind::Float, 8}, {}, {value.begin(), value.end()}},
        {type});
    std::memcpy(&floats.emplace_back(), bytes->data(), bytes->size());
  }
  return floats;
}

} // namespace

Bytes fillBinding(const format::Tensor &binding, const Fill &fill, Signs signs,
                  uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<uint64_t> floats;
  if (isFloat(binding.type))
    floats = listFloats(binding.type, signs);
  auto getBits = [&](uint64_t index) -> uint64_t {
    if (fill.kind == Fill::Kind::Dirty)
      return floats.empty() ? dirtyInteger : dirtyFloat;
    if (!floats.empty())
      return floats[random() % floats.size()];
    switch (fill.kind) {
    case Fill::Kind::Flags:
      // The first is set, for it may be the only one.
      return index == 0 || random() % 8 != 0;
    case Fill::Kind::Indices:
      return random() % fill.numbers.front();
    case Fill::Kind::Numbers:
      return fill.numbers[index % fill.numbers.size()];
    default:
      // Bytes from 0x30 to 0x3f make a modest float of any width.
      return signs == Signs::Mixed
                 ? random()
                 : (random() & 0x0f0f0f0f0f0f0f0f) | 0x3030303030303030;
    }
  };
  Bytes bytes(format::getTensorBytes(binding));
  uint64_t elementBytes = format::getElementBytes(binding.type);
  for (uint64_t index = 0; index * elementBytes < bytes.size(); ++index) {
    uint64_t bits = getBits(index);
    std::memcpy(&bytes[index * elementBytes], &bits, elementBytes);
  }
  return bytes;
}

uint64_t countTelling(const format::Array &result) {
  uint64_t count = 0,
           mask = ~uint64_t{0} >> (64 - 8 * result.type.elementBytes);
  for (uint64_t index = 0; index < result.size(); ++index)
    count += result.type.kind == format::NumberKind::Float
                 ? std::isfinite(result.getFloat(index))
                 : ((result.getInteger(index) ^ dirtyInteger) & mask) != 0;
  return count;
}

bool agree(const format::Array &actual, const format::Array &expected,
           ElementType type) {
  double tolerance = type == ElementType::BF16  ? 0x1p-6
                     : type == ElementType::F16 ? 0x1p-9
                                                : 2e-4;
  return actual.bytes == expected.bytes ||
         format::compareArrays(actual, expected, tolerance).ok();
}

} // namespace snug::tuning
