//===- Hasher.h - XXH3-128, a piece at a time -------------------*- C++ -*-===//

#ifndef SNUG_LIB_FORMAT_HASHER_H
#define SNUG_LIB_FORMAT_HASHER_H

#include "snug/Format/Hash.h"

// Inlined, so that the launcher needs no library at run time.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace snug::format {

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

} // namespace snug::format

#endif // SNUG_LIB_FORMAT_HASHER_H
