//===- Hasher.h - XXH3-128, a piece at a time -------------------*- C++ -*-===//

#ifndef SNUG_SUPPORT_HASHER_H
#define SNUG_SUPPORT_HASHER_H

#include "snug/Support/Hash.h"

// Inlined, so that the launcher needs no library at run time.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace snug {

class Hasher {
public:
  Hasher() { XXH3_128bits_reset(&state); }

  void add(std::span<const std::byte> bytes) {
    XXH3_128bits_update(&state, bytes.data(), bytes.size());
  }

  Hash finish() const {
    XXH128_hash_t hash = XXH3_128bits_digest(&state);
    return {hash.low64, hash.high64};
  }

private:
  XXH3_state_t state = {};
};

} // namespace snug

#endif // SNUG_SUPPORT_HASHER_H
