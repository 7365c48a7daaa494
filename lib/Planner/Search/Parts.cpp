//===- Parts.cpp - Split a problem where no item crosses ------------------===//

#include "Parts.h"

namespace snug::planner {

/// Lives nested like a stack come off one at a time, and each costs a pass over
/// the rest. The search deals with deeper ones.
static constexpr uint32_t maxDepth = 32;

std::vector<Part> splitIntoParts(const Problem &problem,
                                 std::vector<uint64_t> &offsets) {
  std::vector<Item> items = problem.items;
  for (uint32_t index = 0; index < items.size(); ++index)
    items[index].buffer = index;

  struct Group {
    std::span<Item> items;
    uint64_t base;
    uint32_t depthLeft;
  };
  std::vector<Group> groups = {
      {items, 0, problem.needsAlignment() ? 0 : maxDepth}};
  std::vector<Part> parts;
  while (!groups.empty()) {
    auto [rest, groupBase, depthLeft] = groups.back();
    groups.pop_back();
    while (!rest.empty()) {
      Item whole = rest.front();
      size_t count = 0;
      for (; count < rest.size() && rest[count].first < whole.end; ++count)
        whole.end = std::max(whole.end, rest[count].end);
      std::span<Item> linked = rest.first(count);
      rest = rest.subspan(count);

      uint64_t base = groupBase;
      size_t keptCount = 0;
      for (const Item &item : linked) {
        if (count == 1 || (depthLeft > 0 && item.hasLifeOf(whole))) {
          offsets[item.buffer] = base;
          base += item.size;
        } else {
          linked[keptCount++] = item;
        }
      }
      if (keptCount < count) {
        groups.push_back({linked.first(keptCount), base, depthLeft - 1});
        continue;
      }
      Part &part = parts.emplace_back(Part{makeProblem(linked), base});
      for (Item &item : part.problem.items)
        item.buffer = linked[item.buffer].buffer;
    }
  }
  return parts;
}

} // namespace snug::planner
