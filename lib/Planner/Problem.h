//===- Problem.h - The form in which every planner sees buffers -*- C++ -*-===//

#ifndef SNUG_LIB_PLANNER_PROBLEM_H
#define SNUG_LIB_PLANNER_PROBLEM_H

#include "snug/Planner/Planner.h"
#include "snug/Support/Sizes.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <span>

namespace snug::planner {

/// Sums stop here instead of wrapping, so a plan that overflows merely loses.
inline constexpr uint64_t overflowed = overflowedBytes;

inline uint64_t alignUp(uint64_t value, uint64_t alignment) {
  return alignment == 1 ? value : roundUp(value, alignment);
}

/// A buffer that is live in sections [first, end).
struct Item {
  uint32_t first = 0;
  uint32_t end = 0;
  uint64_t size = 0;
  uint64_t alignment = 1;
  /// Its life in the caller's steps.
  int64_t lower = 0;
  int64_t upper = 0;
  /// Its position among the caller's buffers.
  uint32_t buffer = 0;

  uint32_t getSpan() const { return end - first; }
  uint64_t getDuration() const { return uint64_t(upper) - uint64_t(lower); }
  bool hasLifeOf(const Item &other) const {
    return first == other.first && end == other.end;
  }
};

/// Time is cut into sections, one for each maximal set of buffers that are live
/// together. Items have a size above zero and are sorted by `first`, then by
/// their other fields, so that the order of the caller's rows does not matter.
struct Problem {
  std::vector<Item> items;
  uint32_t sectionCount = 0;

  bool needsAlignment() const {
    return std::ranges::any_of(
        items, [](const Item &item) { return item.alignment != 1; });
  }
};

/// Offsets in the order of a problem's items.
struct Placement {
  std::vector<uint64_t> offsets;
  uint64_t height = overflowed;
};

Problem makeProblem(const std::vector<Buffer> &buffers);

/// The `buffer` of each new item is its position in `items`.
Problem makeProblem(std::span<const Item> items);

/// The total size of the items live in each section.
std::vector<uint64_t> computeLoads(const Problem &problem);

/// The largest of `computeLoads`.
uint64_t computePeakLoad(const Problem &problem);

Placement makePlacement(const Problem &problem, std::vector<uint64_t> offsets);

/// The positions 0 to `count` - 1, by rising `key`, then by position.
template <typename Key>
std::vector<uint32_t> sortPositions(size_t count, Key key) {
  std::vector<std::pair<decltype(key(0U)), uint32_t>> keyed;
  keyed.reserve(count);
  for (uint32_t position = 0; position < count; ++position)
    keyed.emplace_back(key(position), position);
  std::sort(keyed.begin(), keyed.end());
  std::vector<uint32_t> positions;
  positions.reserve(count);
  for (const auto &entry : keyed)
    positions.push_back(entry.second);
  return positions;
}

} // namespace snug::planner

#endif // SNUG_LIB_PLANNER_PROBLEM_H
