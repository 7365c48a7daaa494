//===- Nnvm.cpp - The planner of NNVM and MXNet ---------------------------===//
// Walks through time and gives each new buffer a whole block: a free one of
// similar size, grown if need be, or else a new one. Blocks never split, and
// lie end to end. Cost: O(n log n) for each range.
//===----------------------------------------------------------------------===//

#include "Baselines.h"

#include <map>
#include <set>
#include <tuple>

namespace snug::planner {

namespace {
struct Blocks {
  std::vector<uint64_t> capacities;
  std::vector<uint32_t> blockOfItem;
};
} // namespace

/// By capacity, then by time of release.
using FreeBlocks = std::multimap<uint64_t, uint32_t>;

static FreeBlocks::iterator findFreeBlock(FreeBlocks &free, uint64_t size,
                                          uint32_t range) {
  if (range == 0)
    return free.end();
  auto larger = free.lower_bound(size);
  if (larger != free.end() && larger->first <= multiplySaturating(size, range))
    return larger;
  if (larger != free.begin() && std::prev(larger)->first >= size / range)
    return std::prev(larger);
  return free.end();
}

static Blocks assignBlocks(const std::vector<Item> &items,
                           const std::vector<uint32_t> &order, uint32_t range) {
  Blocks blocks{{}, std::vector<uint32_t>(items.size())};
  FreeBlocks free;
  std::set<std::tuple<int64_t, int64_t, uint32_t, uint32_t>> releases;
  for (uint32_t index : order) {
    const Item &item = items[index];
    while (!releases.empty() && std::get<0>(*releases.begin()) <= item.lower) {
      uint32_t block = std::get<3>(releases.extract(releases.begin()).value());
      free.emplace(blocks.capacities[block], block);
    }
    uint32_t block = blocks.capacities.size();
    if (auto found = findFreeBlock(free, item.size, range); found != free.end())
      block = free.extract(found).mapped();
    else
      blocks.capacities.push_back(0);
    blocks.capacities[block] = std::max(blocks.capacities[block], item.size);
    blocks.blockOfItem[index] = block;
    releases.emplace(item.upper, item.lower, item.buffer, block);
  }
  return blocks;
}

static std::vector<uint32_t> sortByTime(const std::vector<Item> &items) {
  return sortPositions(items.size(), [&](uint32_t index) {
    const Item &item = items[index];
    return std::tuple(item.lower, ~item.size, ~item.buffer);
  });
}

static Placement layOut(const Problem &problem, const Blocks &blocks) {
  std::vector<uint64_t> starts;
  Placement placement{{}, 0};
  for (uint64_t capacity : blocks.capacities) {
    starts.push_back(placement.height);
    placement.height = addSaturating(placement.height, capacity);
  }
  for (uint32_t block : blocks.blockOfItem)
    placement.offsets.push_back(starts[block]);
  return liftToAlignment(problem, std::move(placement));
}

NnvmPlan planAsNnvm(const Problem &problem, std::optional<uint32_t> range) {
  std::vector<uint32_t> order = sortByTime(problem.items);
  auto planWith = [&](uint32_t factor) {
    Blocks blocks = assignBlocks(problem.items, order, factor);
    return NnvmPlan{layOut(problem, blocks), blocks.capacities};
  };
  NnvmPlan best = planWith(range.value_or(1));
  if (range)
    return best;
  for (uint32_t wider : {2, 4, 8, 16})
    if (NnvmPlan other = planWith(wider);
        other.placement.height < best.placement.height)
      best = std::move(other);
  return best;
}

void drawFromPool(const NnvmPlan &plan, std::vector<uint64_t> &pool) {
  std::multiset<uint64_t> untaken(pool.begin(), pool.end());
  std::vector<uint64_t> wanted = plan.blockCapacities;
  std::sort(wanted.rbegin(), wanted.rend());
  for (uint64_t capacity : wanted) {
    if (auto found = untaken.lower_bound(capacity); found != untaken.end())
      untaken.erase(found);
    else
      pool.push_back(capacity);
  }
}

} // namespace snug::planner
