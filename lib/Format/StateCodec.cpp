//===- StateCodec.cpp - Compressed state, on the host ---------------------===//

#include "snug/Format/StateCodec.h"

#include "snug/Support/Try.h"
#include "snug/TensorIO/Array.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace snug::format {
namespace {

constexpr uint64_t codesPerWord = 4;
/// Bounds what a file can make the launcher allocate for one unit.
constexpr uint64_t maxGroupSize = 1 << 16;

Result<std::vector<std::byte>> convertFloats(std::span<const std::byte> bytes,
                                             ElementType from, ElementType to) {
  uint64_t count = bytes.size() / getElementBytes(from);
  Result<std::vector<std::byte>> converted = toTensorBytes(
      fromTensorBytes({bytes.begin(), bytes.end()}, {from, {count}}),
      {to, {count}});
  if (!converted.ok())
    return Error{"it has a value too large for " +
                 std::string(getElementName(to))};
  return converted;
}

/// A NaN or an infinity becomes the scale, so the whole group reads as NaN.
void encodeGroup(std::span<const float> values, std::byte *stored) {
  float largest = 0;
  for (float value : values)
    if (std::abs(value) > largest || std::isnan(value))
      largest = std::abs(value);
  constexpr float limit = largestStateCode;
  auto scale = std::bit_cast<float>(std::bit_cast<uint32_t>(largest / limit) &
                                    stateScaleMask);
  bool hasCodes = scale > 0 && std::isfinite(scale);
  for (float value : values) {
    float code =
        hasCodes ? std::clamp(std::nearbyint(value / scale), -limit, limit) : 0;
    *stored++ = static_cast<std::byte>(static_cast<int8_t>(code));
  }
  std::memcpy(stored, &scale, sizeof(scale));
}

} // namespace

std::optional<StateCodec> StateCodec::find(const Tensor &decoded,
                                           const Tensor &stored) {
  if ((decoded.type != ElementType::F32 && decoded.type != ElementType::F16 &&
       decoded.type != ElementType::BF16) ||
      !decoded.sizes.empty() || decoded.isUnsigned)
    return std::nullopt;
  if (stored.type == ElementType::F16 && stored.shape == decoded.shape)
    return StateCodec(decoded.type, 0);
  if (stored.type != ElementType::I32 || stored.shape.empty() ||
      stored.shape.size() != decoded.shape.size() ||
      !std::equal(stored.shape.begin(), stored.shape.end() - 1,
                  decoded.shape.begin()))
    return std::nullopt;
  uint64_t length = decoded.shape.back(), words = stored.shape.back();
  if (length == 0 || length % codesPerWord != 0 ||
      words <= length / codesPerWord)
    return std::nullopt;
  uint64_t groups = words - length / codesPerWord;
  if (length / codesPerWord % groups != 0 || length / groups > maxGroupSize)
    return std::nullopt;
  return StateCodec(decoded.type, length / groups);
}

uint64_t StateCodec::getDecodedUnitBytes() const {
  return std::max<uint64_t>(groupSize, 1) * getElementBytes(type);
}

uint64_t StateCodec::getStoredUnitBytes() const {
  return groupSize == 0 ? getElementBytes(ElementType::F16)
                        : groupSize + sizeof(float);
}

Result<std::vector<std::byte>>
StateCodec::encode(std::span<const std::byte> bytes) const {
  if (groupSize == 0)
    return convertFloats(bytes, type, ElementType::F16);
  SNUG_TRY_LET(wide, convertFloats(bytes, type, ElementType::F32));
  uint64_t groups = bytes.size() / getDecodedUnitBytes();
  std::vector<std::byte> stored(groups * getStoredUnitBytes());
  std::vector<float> values(groupSize);
  for (uint64_t group = 0; group < groups; ++group) {
    std::memcpy(values.data(), &wide[group * groupSize * sizeof(float)],
                groupSize * sizeof(float));
    encodeGroup(values, &stored[group * getStoredUnitBytes()]);
  }
  return stored;
}

Result<std::vector<std::byte>>
StateCodec::decode(std::span<const std::byte> bytes) const {
  if (groupSize == 0)
    return convertFloats(bytes, ElementType::F16, type);
  std::vector<float> values;
  for (; !bytes.empty(); bytes = bytes.subspan(getStoredUnitBytes())) {
    float scale = 0;
    std::memcpy(&scale, &bytes[groupSize], sizeof(scale));
    for (std::byte code : bytes.first(groupSize))
      values.push_back(static_cast<float>(static_cast<int8_t>(code)) * scale);
  }
  return convertFloats(std::as_bytes(std::span(values)), ElementType::F32,
                       type);
}

} // namespace snug::format
