//===- Hazards.h - Where dispatches need barriers ---------------*- C++ -*-===//

#ifndef SNUG_ANALYSIS_BUFFERS_HAZARDS_H
#define SNUG_ANALYSIS_BUFFERS_HAZARDS_H

#include <cstddef>
#include <cstdint>
#include <vector>

namespace snug {

/// A dispatch reads or writes bytes [beginByte, endByte) of some memory.
struct Access {
  uint64_t beginByte = 0;
  uint64_t endByte = 0;
  bool writes = false;
  /// Null for the arena; else a pointer that is distinct for each state.
  const void *memory = nullptr;
};

/// Given the accesses of each dispatch, returns the positions of those that
/// need a barrier before them. No fewer barriers do for this order.
std::vector<size_t>
placeBarriers(const std::vector<std::vector<Access>> &dispatches);

} // namespace snug

#endif // SNUG_ANALYSIS_BUFFERS_HAZARDS_H
