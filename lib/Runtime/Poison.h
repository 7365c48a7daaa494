//===- Poison.h - Overwrite the arena's dead bytes --------------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_POISON_H
#define SNUG_LIB_RUNTIME_POISON_H

#include "Arena.h"
#include "snug/Format/Program.h"

#include <span>

namespace snug::runtime {

/// A NaN in every floating-point type, and -1 in every integer type.
inline constexpr uint32_t poisonWord = 0xffffffff;

struct ByteRange {
  uint64_t offsetBytes = 0;
  uint64_t sizeBytes = 0;

  bool operator==(const ByteRange &) const = default;
};

/// The whole words of the arena that hold no value which exists at `step` and
/// is still live at `nextStep`.
std::vector<ByteRange>
findDeadRanges(std::span<const format::LiveRange> liveRanges,
               uint64_t arenaBytes, uint64_t step, uint64_t nextStep);

/// Records fills of `ranges`, ordered against the dispatches around them.
void recordPoison(const Context &context, VkCommandBuffer commands,
                  const ArenaMap &arena, std::span<const ByteRange> ranges);

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_POISON_H
