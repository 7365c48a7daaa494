//===- Occupancy.cpp - Which addresses are taken, and when ----------------===//

#include "Occupancy.h"

namespace snug::planner {

using Range = Occupancy::Range;

static void mergeInto(std::vector<Range> &ranges, Range range) {
  auto first = std::partition_point(
      ranges.begin(), ranges.end(),
      [&](const Range &other) { return other.end < range.begin; });
  auto last = first;
  for (; last != ranges.end() && last->begin <= range.end; ++last)
    range = {std::min(range.begin, last->begin),
             std::max(range.end, last->end)};
  if (first == last) {
    ranges.insert(first, range);
    return;
  }
  *first = range;
  ranges.erase(first + 1, last);
}

Range Occupancy::Gaps::takeNext() {
  for (;;) {
    uint64_t begin = position;
    uint64_t end = overflowed;
    steps += lists.size();
    for (std::span<const Range> &list : lists) {
      for (; !list.empty() && list.front().begin <= position;
           list = list.subspan(1))
        position = std::max(position, list.front().end);
      if (!list.empty())
        end = std::min(end, list.front().begin);
    }
    if (position == begin) {
      position = end;
      return {begin, end};
    }
  }
}

uint64_t Occupancy::Gaps::findFirstFit(const Item &item, uint64_t least) {
  for (;;) {
    Range gap = takeNext();
    uint64_t offset = alignUp(std::max(gap.begin, least), item.alignment);
    if (addSaturating(offset, item.size) <= gap.end)
      return offset;
  }
}

template <typename Inside, typename Above>
void Occupancy::visit(const Item &item, uint32_t node, uint32_t first,
                      uint32_t end, Inside inside, Above above) {
  if (item.first <= first && end <= item.end) {
    inside(nodes[node], /*isLeaf=*/end - first == 1);
    return;
  }
  above(nodes[node]);
  uint32_t middle = first + (end - first) / 2;
  if (item.first < middle)
    visit(item, node + 1, first, middle, inside, above);
  if (middle < item.end)
    visit(item, node + 2 * (middle - first), middle, end, inside, above);
}

Occupancy::Occupancy(const Problem &problem)
    : sectionCount(problem.sectionCount), nodes(2 * size_t(sectionCount)) {
  for (const Item &item : problem.items)
    visit(
        item, 0, 0, sectionCount, [](Node &node, bool) { ++node.readersLeft; },
        [](Node &) {});
}

void Occupancy::take(const Item &item, Range range) {
  auto noteSomewhere = [&](Node &node) {
    if (node.readersLeft > 0)
      mergeInto(node.somewhere, range);
  };
  visit(
      item, 0, 0, sectionCount,
      [&](Node &node, bool isLeaf) {
        --node.readersLeft;
        noteSomewhere(node);
        if (!isLeaf)
          mergeInto(node.throughout, range);
      },
      noteSomewhere);
}

Occupancy::Gaps &Occupancy::findGaps(const Item &item) {
  gaps.lists.clear();
  gaps.position = 0;
  auto add = [&](const std::vector<Range> &ranges) {
    if (!ranges.empty())
      gaps.lists.emplace_back(ranges);
  };
  visit(
      item, 0, 0, sectionCount,
      [&](const Node &node, bool) { add(node.somewhere); },
      [&](const Node &node) { add(node.throughout); });
  return gaps;
}

} // namespace snug::planner
