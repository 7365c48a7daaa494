//===- PartialPlan.cpp - Items stacked from the bottom up -----------------===//

#include "PartialPlan.h"

namespace snug::planner {

using Conflict = PartialPlan::Conflict;

PartialPlan::PartialPlan(const Problem &problem, uint64_t capacity,
                         const std::vector<uint32_t> &ranks, uint64_t &steps)
    : items(problem.items), ranks(ranks), capacity(capacity), steps(steps),
      mayReorder(!problem.needsAlignment()),
      startingAt(problem.sectionCount + 1), endingAt(problem.sectionCount + 2),
      itemsByEnd(items.size()), floors(problem.sectionCount),
      supports(problem.sectionCount, ground),
      waitingLoads(computeLoads(problem)), crossings(problem.sectionCount + 1),
      isWaiting(items.size(), true), offsets(items.size()),
      waitingCount(items.size()), insideChanges(problem.sectionCount + 1) {
  for (const Item &item : items) {
    ++startingAt[item.first + 1];
    ++endingAt[item.end];
    ++crossings[item.first + 1];
    --crossings[item.end];
  }
  for (std::vector<uint32_t> *counts : {&startingAt, &endingAt, &crossings})
    std::partial_sum(counts->begin(), counts->end(), counts->begin());
  for (uint32_t index = 0; index < items.size(); ++index)
    itemsByEnd[--endingAt[items[index].end]] = index;
}

Stretch PartialPlan::extendFlat(Stretch stretch) const {
  while (getLeftWall(stretch.first) == floors[stretch.first])
    --stretch.first;
  while (getRightWall(stretch.end) == floors[stretch.end - 1])
    ++stretch.end;
  return stretch;
}

/// Whether placing `index` now would only mirror a plan that is tried anyway.
bool PartialPlan::isRedundant(uint32_t index) const {
  const Item &item = items[index];
  if (index > 0 && isWaiting[index - 1]) {
    const Item &twin = items[index - 1];
    if (twin.hasLifeOf(item) && twin.size == item.size &&
        twin.alignment == item.alignment)
      return true;
  }
  uint32_t below = supports[item.first];
  return mayReorder && below < hole && items[below].hasLifeOf(item) &&
         items[below].size != item.size && ranks[index] < ranks[below] &&
         !isFoundation(index);
}

void PartialPlan::findCandidates(Stretch valley,
                                 std::vector<uint32_t> &candidates) const {
  if (floors[valley.first] % 2 != 0)
    return;
  steps += valley.end - valley.first + startingAt[valley.end] -
           startingAt[valley.first];
  uint32_t nextSupported = valley.end;
  for (uint32_t section = valley.end; section-- > valley.first;) {
    if (supports[section] != hole)
      nextSupported = section;
    for (uint32_t index = startingAt[section];
         index < startingAt[section + 1] && items[index].end <= valley.end;
         ++index)
      if (isWaiting[index] && nextSupported < items[index].end &&
          !isRedundant(index))
        candidates.push_back(index);
  }
}

void PartialPlan::raise(Stretch stretch, Level level, uint32_t support,
                        std::optional<uint32_t> item) {
  steps += stretch.end - stretch.first;
  moves.push_back({stretch, floors[stretch.first], item});
  oldSupports.insert(oldSupports.end(), supports.begin() + stretch.first,
                     supports.begin() + stretch.end);
  std::fill(supports.begin() + stretch.first, supports.begin() + stretch.end,
            support);
  std::fill(floors.begin() + stretch.first, floors.begin() + stretch.end,
            level);
}

std::optional<Conflict> PartialPlan::place(uint32_t index) {
  const Item &item = items[index];
  Stretch life{item.first, item.end};
  uint64_t floor = floors[item.first] / 2;
  // An offset past the capacity is refused below, whatever its value.
  offsets[index] = std::min(alignUp(floor, item.alignment), capacity);
  Level top = 2 * (offsets[index] + item.size);
  raise(life, top, index, index);
  isWaiting[index] = false;
  --waitingCount;
  for (uint32_t section = life.first; section < life.end; ++section)
    waitingLoads[section] -= item.size;
  for (uint32_t section = life.first + 1; section < life.end; ++section)
    --crossings[section];

  if (offsets[index] != floor)
    if (std::optional<Conflict> conflict = checkHeadroom(life))
      return conflict;
  if (std::optional<Conflict> conflict = checkBasinsBefore(life.first, top))
    return conflict;
  return checkBasinsAfter(life.end, top);
}

std::optional<Conflict> PartialPlan::block(uint32_t section) {
  Level level = floors[section] + 1;
  raise({section, section + 1}, level, hole, std::nullopt);
  if (std::optional<Conflict> conflict = checkBasinsBefore(section, level))
    return conflict;
  return checkBasinsAfter(section + 1, level);
}

std::optional<Conflict> PartialPlan::abandon(Stretch valley) {
  uint64_t floor = floors[valley.first] / 2;
  Level wall = std::min(getLeftWall(valley.first), getRightWall(valley.end));
  raise(valley, wall, hole, std::nullopt);
  if (std::optional<Conflict> conflict = checkHeadroom(valley))
    return conflict;
  // An item that fits the hole could fall into it, and that plan is tried too.
  steps += startingAt[valley.end] - startingAt[valley.first];
  for (uint32_t index = startingAt[valley.first];
       index < startingAt[valley.end]; ++index) {
    const Item &item = items[index];
    if (isWaiting[index] && item.end <= valley.end &&
        addSaturating(alignUp(floor, item.alignment), item.size) <= wall / 2)
      return Conflict{addWalls(valley), std::nullopt};
  }
  return std::nullopt;
}

void PartialPlan::undo() {
  auto [stretch, oldFloor, item] = moves.back();
  moves.pop_back();
  auto saved = oldSupports.end() - (stretch.end - stretch.first);
  std::copy(saved, oldSupports.end(), supports.begin() + stretch.first);
  oldSupports.erase(saved, oldSupports.end());
  std::fill(floors.begin() + stretch.first, floors.begin() + stretch.end,
            oldFloor);
  if (!item)
    return;
  isWaiting[*item] = true;
  ++waitingCount;
  uint64_t size = items[*item].size;
  for (uint32_t section = stretch.first; section < stretch.end; ++section)
    waitingLoads[section] += size;
  for (uint32_t section = stretch.first + 1; section < stretch.end; ++section)
    ++crossings[section];
}

std::optional<Conflict> PartialPlan::checkHeadroom(Stretch stretch) const {
  for (uint32_t section = stretch.first; section < stretch.end; ++section)
    if ((floors[section] + 1) / 2 + waitingLoads[section] > capacity)
      return Conflict{addWalls(stretch), section};
  return std::nullopt;
}

/// An item that reaches out of a basin must lie above its rim.
std::optional<Conflict> PartialPlan::checkBasin(Stretch basin,
                                                Level rim) const {
  steps += basin.end - basin.first;
  uint64_t room = capacity - (rim + 1) / 2;
  uint64_t inside = 0;
  for (uint32_t section = basin.first; section < basin.end; ++section) {
    inside += insideChanges[section];
    if (waitingLoads[section] - inside > room)
      return Conflict{addWalls(basin), section};
  }
  return std::nullopt;
}

/// Checks the nested basins that a new wall at `end`, of height `rim`, closes.
std::optional<Conflict> PartialPlan::checkBasinsBefore(uint32_t end,
                                                       Level rim) {
  Level highest = 0;
  uint32_t first = end;
  for (Level wall = getLeftWall(first); wall < rim;) {
    highest = std::max(highest, wall);
    insideChanges[--first] = 0;
    steps += 1 + startingAt[first + 1] - startingAt[first];
    for (uint32_t index = startingAt[first];
         index < startingAt[first + 1] && items[index].end <= end; ++index) {
      uint64_t size = isWaiting[index] ? items[index].size : 0;
      insideChanges[first] += size;
      insideChanges[items[index].end] -= size;
    }
    wall = getLeftWall(first);
    if (wall > highest)
      if (auto conflict = checkBasin({first, end}, std::min(wall, rim)))
        return conflict;
  }
  return std::nullopt;
}

std::optional<Conflict> PartialPlan::checkBasinsAfter(uint32_t first,
                                                      Level rim) {
  Level highest = 0;
  uint32_t end = first;
  insideChanges[first] = 0;
  for (Level wall = getRightWall(end); wall < rim;) {
    highest = std::max(highest, wall);
    insideChanges[++end] = 0;
    steps += 1 + endingAt[end + 1] - endingAt[end];
    for (uint32_t at = endingAt[end];
         at < endingAt[end + 1] && items[itemsByEnd[at]].first >= first; ++at) {
      const Item &item = items[itemsByEnd[at]];
      uint64_t size = isWaiting[itemsByEnd[at]] ? item.size : 0;
      insideChanges[item.first] += size;
      insideChanges[end] -= size;
    }
    wall = getRightWall(end);
    if (wall > highest)
      if (auto conflict = checkBasin({first, end}, std::min(wall, rim)))
        return conflict;
  }
  return std::nullopt;
}

} // namespace snug::planner
