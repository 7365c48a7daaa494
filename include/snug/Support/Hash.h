//===- Hash.h - The checksum and key of a constant --------------*- C++ -*-===//

#ifndef SNUG_SUPPORT_HASH_H
#define SNUG_SUPPORT_HASH_H

#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>

namespace snug {

/// XXH3-128.
struct Hash {
  uint64_t low = 0;
  uint64_t high = 0;

  auto operator<=>(const Hash &) const = default;
};

Hash hashBytes(std::span<const std::byte> bytes);

} // namespace snug

#endif // SNUG_SUPPORT_HASH_H
