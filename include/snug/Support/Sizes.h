//===- Sizes.h - Byte arithmetic that cannot wrap ---------------*- C++ -*-===//

#ifndef SNUG_SUPPORT_SIZES_H
#define SNUG_SUPPORT_SIZES_H

#include <cstdint>
#include <limits>

namespace snug {

/// Stands for any size too large to hold in 64 bits.
inline constexpr uint64_t overflowedBytes =
    std::numeric_limits<uint64_t>::max();

constexpr uint64_t addSaturating(uint64_t a, uint64_t b) {
  return a > overflowedBytes - b ? overflowedBytes : a + b;
}

constexpr uint64_t multiplySaturating(uint64_t a, uint64_t b) {
  return b != 0 && a > overflowedBytes / b ? overflowedBytes : a * b;
}

constexpr uint64_t roundDown(uint64_t value, uint64_t multiple) {
  return value - value % multiple;
}

constexpr uint64_t roundUp(uint64_t value, uint64_t multiple) {
  return addSaturating(value, (multiple - value % multiple) % multiple);
}

constexpr bool fitsWithin(uint64_t offsetBytes, uint64_t sizeBytes,
                          uint64_t limitBytes) {
  return offsetBytes <= limitBytes && sizeBytes <= limitBytes - offsetBytes;
}

} // namespace snug

#endif // SNUG_SUPPORT_SIZES_H
