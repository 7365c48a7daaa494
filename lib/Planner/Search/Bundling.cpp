//===- Bundling.cpp - Join items that form a rectangle --------------------===//
// Two items of one size, the second starting as the first ends, can share an
// offset; two with one life can lie on each other. Neither wastes a byte, and
// the result may join again. This lets the search move in one step what it
// would otherwise have to assemble by luck. Which joins are right is unknown,
// so they are drawn at random. Cost: O(n log n) a round.
//===----------------------------------------------------------------------===//

#include "Bundling.h"

#include <map>
#include <tuple>

namespace snug::planner {

static constexpr uint64_t maxRounds = 8;
static constexpr uint64_t stepsPerItemAndRound = 100;

Bundling::Bundling(const Problem &original, RandomSource &random,
                   uint64_t &steps)
    : itemCount(original.items.size()), bundles(original.items) {
  for (uint32_t index = 0; index < bundles.size(); ++index)
    bundles[index].buffer = index;
  for (uint64_t rounds = 1 + random.draw(maxRounds); rounds > 0; --rounds) {
    steps += stepsPerItemAndRound * bundles.size();
    for (size_t count = bundles.size(); count > 1; --count)
      std::swap(bundles[count - 1], bundles[random.draw(count)]);
    joinInTime();
    joinInSpace(random);
    std::erase_if(bundles, [](const Item &item) { return item.size == 0; });
  }
  problem = makeProblem(bundles);
}

void Bundling::absorb(Item &host, Item &member, uint64_t offset) {
  joins.push_back({member.buffer, host.buffer, offset});
  host.size = offset + member.size;
  host.end = member.end;
  host.lower = std::min(host.lower, member.lower);
  host.upper = std::max(host.upper, member.upper);
  member.size = 0;
}

void Bundling::joinInTime() {
  std::multimap<std::tuple<uint32_t, uint64_t, uint64_t>, Item *> byStart;
  for (Item &item : bundles)
    byStart.insert({{item.first, item.size, item.alignment}, &item});
  for (Item &host : bundles) {
    while (host.size != 0) {
      auto [next, last] =
          byStart.equal_range({host.end, host.size, host.alignment});
      if (next == last)
        break;
      absorb(host, *byStart.extract(next).mapped(), 0);
    }
  }
}

void Bundling::joinInSpace(RandomSource &random) {
  std::map<std::tuple<uint32_t, uint32_t, uint64_t>, Item *> byLife;
  for (Item &item : bundles) {
    if (item.size == 0)
      continue;
    Item *&host = byLife[{item.first, item.end, item.alignment}];
    // Equal lives are often chance, so only half of such pairs join.
    if (host && host->size % item.alignment == 0 && random.draw(2) == 0)
      absorb(*host, item, host->size);
    else
      host = &item;
  }
}

Placement Bundling::unbundle(const Placement &placement) const {
  std::vector<uint64_t> offsets(itemCount);
  for (size_t index = 0; index < problem.items.size(); ++index)
    offsets[bundles[problem.items[index].buffer].buffer] =
        placement.offsets[index];
  for (size_t index = joins.size(); index-- > 0;)
    offsets[joins[index].member] =
        offsets[joins[index].host] + joins[index].offset;
  return {std::move(offsets), placement.height};
}

} // namespace snug::planner
