//===- Hash.cpp - The checksum and key of a constant ----------------------===//

#include "snug/Support/Hasher.h"

namespace snug {

Hash hashBytes(std::span<const std::byte> bytes) {
  XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

} // namespace snug
