//===- Problem.cpp - The form in which every planner sees buffers ---------===//

#include "Problem.h"

#include <tuple>

namespace snug::planner {

Problem makeProblem(const std::vector<Buffer> &buffers) {
  Problem problem;
  // A section is known by its last start: the one that an end follows.
  std::vector<int64_t> starts, ends, lastStarts;
  for (const Buffer &buffer : buffers) {
    if (buffer.sizeBytes == 0 || buffer.lower == buffer.upper)
      continue;
    starts.push_back(buffer.lower);
    ends.push_back(buffer.upper);
  }
  std::sort(starts.begin(), starts.end());
  std::sort(ends.begin(), ends.end());
  for (size_t start = 0, end = 0; start < starts.size(); ++start) {
    while (ends[end] <= starts[start])
      ++end;
    if (start + 1 == starts.size() || ends[end] <= starts[start + 1])
      lastStarts.push_back(starts[start]);
  }
  problem.sectionCount = lastStarts.size();

  auto findSection = [&](int64_t step) -> uint32_t {
    return std::lower_bound(lastStarts.begin(), lastStarts.end(), step) -
           lastStarts.begin();
  };
  for (uint32_t index = 0; index < buffers.size(); ++index) {
    const Buffer &buffer = buffers[index];
    if (buffer.sizeBytes == 0)
      continue;
    Item item{findSection(buffer.lower),
              findSection(buffer.upper),
              buffer.sizeBytes,
              buffer.alignmentBytes,
              buffer.lower,
              buffer.upper,
              index};
    // A buffer that is never live meets no other, but must lie in the arena.
    if (buffer.lower == buffer.upper) {
      item.first = problem.sectionCount++;
      item.end = problem.sectionCount;
    }
    problem.items.push_back(item);
  }
  auto key = [](const Item &item) {
    return std::tie(item.first, item.end, item.size, item.alignment, item.lower,
                    item.upper, item.buffer);
  };
  std::sort(problem.items.begin(), problem.items.end(),
            [&](const Item &a, const Item &b) { return key(a) < key(b); });
  return problem;
}

Problem makeProblem(std::span<const Item> items) {
  std::vector<Buffer> buffers;
  buffers.reserve(items.size());
  for (const Item &item : items)
    buffers.push_back({item.lower, item.upper, item.size, item.alignment});
  return makeProblem(buffers);
}

std::vector<uint64_t> computeLoads(const Problem &problem) {
  std::vector<uint64_t> loads(problem.sectionCount);
  std::vector<uint64_t> freed(problem.sectionCount + 1);
  for (const Item &item : problem.items) {
    loads[item.first] = addSaturating(loads[item.first], item.size);
    freed[item.end] = addSaturating(freed[item.end], item.size);
  }
  uint64_t live = 0;
  for (uint32_t section = 0; section < problem.sectionCount; ++section) {
    if (live != overflowed)
      live = addSaturating(live - freed[section], loads[section]);
    loads[section] = live;
  }
  return loads;
}

uint64_t computePeakLoad(const Problem &problem) {
  std::vector<uint64_t> loads = computeLoads(problem);
  return loads.empty() ? 0 : *std::max_element(loads.begin(), loads.end());
}

Placement makePlacement(const Problem &problem, std::vector<uint64_t> offsets) {
  uint64_t height = 0;
  for (size_t index = 0; index < offsets.size(); ++index)
    height = std::max(height,
                      addSaturating(offsets[index], problem.items[index].size));
  return {std::move(offsets), height};
}

} // namespace snug::planner
