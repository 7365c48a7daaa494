//===- StateCodec.h - Compressed state, on the host -------------*- C++ -*-===//

#ifndef SNUG_FORMAT_STATECODEC_H
#define SNUG_FORMAT_STATECODEC_H

#include "snug/Support/Result.h"
#include "snug/TensorIO/Tensors.h"

#include <cstddef>
#include <optional>

namespace snug::format {

/// A group's largest magnitude gets this code.
inline constexpr int32_t largestStateCode = 127;
/// The bits that a scale keeps. Its product with a code is then exact, so state
/// that is read and written back stays as it was.
inline constexpr uint32_t stateScaleMask = 0xffffff00;

/// A state is stored as f16, or as groups along its last dimension. A group has
/// an i8 for each element, then an f32 scale; it is declared as i32.
class StateCodec {
public:
  /// None unless `stored` is such a form of `decoded`.
  static std::optional<StateCodec> find(const Tensor &decoded,
                                        const Tensor &stored);

  /// Of the smallest part that can be converted alone.
  uint64_t getDecodedUnitBytes() const;
  uint64_t getStoredUnitBytes() const;

  /// Whether `encode` can fail.
  bool hasRange() const { return groupSize == 0; }

  /// These take whole units, and fail on a value that the result cannot hold.
  Result<std::vector<std::byte>> encode(std::span<const std::byte> bytes) const;
  Result<std::vector<std::byte>> decode(std::span<const std::byte> bytes) const;

private:
  StateCodec(ElementType type, uint64_t groupSize)
      : type(type), groupSize(groupSize) {}

  ElementType type;
  /// 0 for f16.
  uint64_t groupSize;
};

} // namespace snug::format

#endif // SNUG_FORMAT_STATECODEC_H
