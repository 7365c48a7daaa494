//===- Search.cpp - Choose a policy and the resident constants ------------===//

#include "Search.h"

#include "snug/Analysis/Graph/Bodies.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Passes/SplitReductions.h"

using namespace mlir;
using namespace snug;
using namespace snug::budget;

/// No harsher policy is tried for a layout that takes at most this much longer
/// than one with room for everything.
constexpr double maxContentCost = 1.25;
constexpr size_t maxThresholds = 10;
/// Bound a repair: the tensors that it tries at one place, the changes in a row
/// that gain nothing, and the steps that all its tries run.
constexpr size_t maxObstacles = 6;
constexpr int64_t maxIdleRepairs = 4, maxRepairedSteps = 4096;
/// The search for the least size ends within this part of it.
constexpr int64_t leastSizePrecision = 1024;
constexpr int64_t unlimitedBytes = INT64_MAX / 16;

std::vector<Traffic> budget::measureTraffic(const Layout &layout) {
  ModuleGraph &module = *layout.module;
  std::vector<Traffic> traffic(module.constants.size());
  for (auto [lives, regions] : llvm::zip_equal(layout.lives, layout.regions)) {
    auto runs = double(lives.graph.runCount);
    auto add = [&](int constant, double sizeBytes, double count) {
      Traffic &each = traffic[constant];
      each.sizeBytes = int64_t(llvm::alignTo(
          *getSizeBytes(module.constants[constant].getTensorType()),
          module.target.alignmentBytes));
      each.uploadedBytes += sizeBytes * runs;
      each.uploadCount += count * runs;
    };
    for (const PacedRegion &paced : regions)
      listUploads(paced.region, lives, paced.pace, add);
  }
  return traffic;
}

bool budget::repeatsWork(const Layout &layout) {
  for (auto [lives, regions] : llvm::zip_equal(layout.lives, layout.regions)) {
    DenseSet<int> computed;
    for (const PacedRegion &paced : regions)
      for (const Member &member : paced.region.members)
        if (lives.graph.steps[member.step].kind == Step::Dispatch &&
            !computed.insert(member.step).second)
          return true;
  }
  return false;
}

int64_t budget::countResidentBytes(const Layout &layout) {
  int64_t sizeBytes = 0;
  for (auto [constant, traffic] : llvm::enumerate(measureTraffic(layout)))
    sizeBytes += layout.terms.resident[constant] ? traffic.sizeBytes : 0;
  return sizeBytes;
}

void budget::equalizeSlices(Layout &layout) {
  DenseMap<llvm::hash_code, SmallVector<int64_t *>> equals;
  for (auto [lives, regions] : llvm::zip_equal(layout.lives, layout.regions))
    for (PacedRegion &paced : regions)
      for (auto [member, sliceBytes] :
           llvm::zip_equal(paced.region.members, paced.estimate.sliceBytes))
        if (const Step &step = lives.graph.steps[member.step];
            member.isWhole() && step.kind == Step::Dispatch)
          equals[llvm::hash_combine(hashRegion(step.op->getRegion(0)),
                                    TypeRange(step.op->getOperands()))]
              .push_back(&sliceBytes);
  for (const auto &[hash, rooms] : equals) {
    int64_t leastBytes = 0;
    for (const int64_t *roomBytes : rooms)
      if (*roomBytes != 0 && (leastBytes == 0 || *roomBytes < leastBytes))
        leastBytes = *roomBytes;
    for (int64_t *roomBytes : rooms)
      *roomBytes = leastBytes;
  }
}

bool budget::halveSlices(Layout &layout) {
  bool hasSlices = false;
  for (std::vector<PacedRegion> &regions : layout.regions)
    for (PacedRegion &paced : regions)
      for (int64_t &sliceBytes : paced.estimate.sliceBytes) {
        hasSlices |= sliceBytes != 0;
        sliceBytes -= sliceBytes / 2;
      }
  return hasSlices;
}

/// Fills the room beside the arena, first with what saves most for its bytes.
static void keepResident(Layout &layout, int64_t limitBytes) {
  Prices prices(layout.module->target);
  std::vector<Traffic> traffic = measureTraffic(layout);
  auto getSaving = [&](size_t constant) {
    return prices.ofCopies(traffic[constant].uploadedBytes,
                           traffic[constant].uploadCount);
  };
  auto order = llvm::to_vector(llvm::seq(traffic.size()));
  std::ranges::stable_sort(order, std::greater<>(), [&](size_t constant) {
    return getSaving(constant) / double(traffic[constant].sizeBytes + 1);
  });
  int64_t roomBytes =
      limitBytes - layout.peakBytes - countResidentBytes(layout);
  for (size_t constant : order) {
    if (layout.terms.resident[constant] ||
        traffic[constant].sizeBytes > roomBytes)
      continue;
    layout.terms.resident.set(constant);
    layout.cost -= getSaving(constant);
    roomBytes -= traffic[constant].sizeBytes;
  }
}

Search::Search(OwningOpRef<ModuleOp> module) {
  OwningOpRef<ModuleOp> apart = module->clone();
  bool differs = false;
  for (Block *body : getBodies(*apart))
    differs |= separateStatistics(*body);
  variants.emplace_back(std::move(module));
  if (differs)
    variants.emplace_back(std::move(apart));
  if (OwningOpRef<ModuleOp> items = separateBatch(variants.back(), batchSteps))
    byItem.emplace(std::move(items));
}

/// The sizes from which tensors might count as large, the largest first.
static SmallVector<int64_t> listThresholds(const ModuleGraph &module) {
  SmallVector<int64_t> sizes, thresholds;
  for (const StepGraph &graph : module.bodies)
    for (const Datum &datum : graph.data)
      if (!datum.isPinned && graph.steps[datum.producer].kind == Step::Dispatch)
        sizes.push_back(datum.sizeBytes);
  llvm::sort(sizes, std::greater<>());
  // Of sizes that lie close together, the least stands for all.
  int64_t leader = INT64_MAX;
  for (int64_t size : sizes) {
    if (size <= leader / 3 * 2) {
      leader = size;
      thresholds.emplace_back();
    }
    thresholds.back() = size;
  }
  thresholds.truncate(std::min(thresholds.size(), maxThresholds));
  return thresholds;
}

Search::Tier &Search::getTier(Storage large) {
  auto [known, isNew] = tiers.try_emplace(large);
  Tier &tier = known->second;
  if (!isNew)
    return tier;
  bool joins =
      llvm::any_of(variants.front().bodies, [](const StepGraph &graph) {
        return llvm::any_of(graph.steps, [](const Step &step) {
          return step.kind == Step::Assembly;
        });
      });
  if (large == Storage::Held) {
    for (ModuleGraph &variant : variants) {
      tier.emplace_back(variant, Policy{});
      if (joins)
        tier.emplace_back(variant, Policy{.joinsLate = true});
    }
    if (byItem)
      tier.emplace_back(*byItem, Policy{.joinsLate = true});
    return tier;
  }
  for (int64_t largeBytes : listThresholds(variants.back()))
    tier.emplace_back(variants.back(), Policy{true, large, largeBytes});
  return tier;
}

void Search::forget() {
  for (auto &[large, tier] : tiers)
    llvm::for_each(tier, std::mem_fn(&Partitioner::forget));
}

Terms Search::createTerms(int64_t limitBytes, const Freedom &freedom) const {
  return {
      limitBytes,
      llvm::BitVector(variants.front().constants.size(), !freedom.lookahead),
      freedom.lookahead.value_or(0)};
}

const Layout &Search::getRoomiest() {
  if (!roomiest)
    roomiest = getTier(Storage::Held)
                   .front()
                   .find(createTerms(unlimitedBytes, {}), true);
  return *roomiest;
}

double Search::getRoomyCost(Terms terms) {
  terms.limitBytes = unlimitedBytes;
  for (const auto &[resident, cost] : roomyCosts)
    if (resident == terms.resident)
      return cost;
  double cost = getTier(Storage::Held).front().find(terms, true)->cost;
  roomyCosts.emplace_back(terms.resident, cost);
  return cost;
}

/// Recomputes single tensors, one more each time: the one that lets most steps
/// run.
std::optional<Layout> Search::repair(const Terms &terms,
                                     const Freedom &freedom) {
  ModuleGraph &module = variants.back();
  Policy policy{.joinsLate = true};
  auto stuck = std::make_unique<Partitioner>(module, policy);
  if (stuck->find(terms, freedom.allowsLoops))
    return std::nullopt;
  for (int64_t work = 0, idle = 0; idle < maxIdleRepairs;) {
    SmallVector<Value> obstacles = stuck->listObstacles();
    int64_t before = stuck->getProgress();
    std::optional<Value> chosen;
    for (Value obstacle : ArrayRef(obstacles).take_front(maxObstacles)) {
      if (llvm::is_contained(policy.recomputed, obstacle))
        continue;
      Policy changed = policy;
      changed.recomputed.push_back(obstacle);
      auto next = std::make_unique<Partitioner>(module, changed);
      if (next->find(terms, freedom.allowsLoops))
        return repaired.emplace_back(module, changed)
            .find(terms, freedom.allowsLoops);
      work += next->getProgress() + 1;
      if (!chosen || next->getProgress() > stuck->getProgress()) {
        chosen = obstacle;
        stuck = std::move(next);
      }
    }
    if (!chosen || work > maxRepairedSteps)
      break;
    policy.recomputed.push_back(*chosen);
    idle = stuck->getProgress() > before ? 0 : idle + 1;
  }
  return std::nullopt;
}

std::optional<Layout> Search::findBest(const Terms &terms,
                                       const Freedom &freedom) {
  double leastCost = getRoomyCost(terms);
  std::optional<Layout> best;
  auto offer = [&](std::optional<Layout> found) {
    if (found && (!best || found->cost < best->cost))
      best = std::move(found);
  };
  for (Storage large : {Storage::Held, Storage::Spilled, Storage::Recomputed}) {
    if (best && best->cost < leastCost * maxContentCost)
      return best;
    if (large != Storage::Spilled || freedom.allowsSpill)
      for (Partitioner &partitioner : getTier(large))
        offer(partitioner.find(terms, freedom.allowsLoops));
  }
  offer(repair(terms, freedom));
  return best;
}

std::optional<Layout> Search::fit(int64_t limitBytes, const Freedom &freedom) {
  if (!freedom.lookahead)
    return findBest(
        createTerms(limitBytes - countResidentBytes(getRoomiest()), freedom),
        freedom);
  // A smaller arena takes more strips and slices, and leaves room for
  // constants.
  std::optional<Layout> best;
  for (int64_t arenaBytes = limitBytes, misses = 0; misses < 2;) {
    std::optional<Layout> found =
        findBest(createTerms(arenaBytes, freedom), freedom);
    if (!found)
      break;
    arenaBytes = std::min(arenaBytes == limitBytes ? limitBytes / 16 * 15
                                                   : arenaBytes / 3 * 2,
                          found->peakBytes - 1);
    keepResident(*found, limitBytes);
    misses = best && best->cost <= found->cost ? misses + 1 : 0;
    if (misses == 0)
      best = std::move(found);
  }
  if (!best)
    return best;
  // What is resident needs no slices.
  Terms terms = best->terms;
  terms.limitBytes = limitBytes - countResidentBytes(*best);
  if (std::optional<Layout> found = findBest(terms, freedom)) {
    keepResident(*found, limitBytes);
    return found;
  }
  return best;
}

bool Search::canFit(const Terms &terms, const Freedom &freedom) {
  for (Storage large : {Storage::Spilled, Storage::Held, Storage::Recomputed})
    if (large != Storage::Spilled || freedom.allowsSpill)
      for (Partitioner &partitioner : getTier(large))
        if (partitioner.find(terms, freedom.allowsLoops))
          return true;
  return false;
}

int64_t Search::findLeastArenaBytes(const Freedom &freedom) {
  int64_t enoughBytes = fitArena(unlimitedBytes, freedom)->peakBytes;
  auto getPrecision = [&] {
    return std::max<int64_t>(enoughBytes / leastSizePrecision, 1);
  };
  auto bisect = [&](function_ref<bool(const Terms &)> fits) {
    for (int64_t tooFewBytes = -1;
         enoughBytes - tooFewBytes > getPrecision();) {
      int64_t limitBytes = (tooFewBytes + enoughBytes) / 2;
      (fits(createTerms(limitBytes, freedom)) ? enoughBytes : tooFewBytes) =
          limitBytes;
    }
  };
  bisect([&](const Terms &terms) { return canFit(terms, freedom); });
  // Repairs are slow, and seldom gain anything.
  auto isRepaired = [&](const Terms &terms) {
    return repair(terms, freedom).has_value();
  };
  if (int64_t lessBytes = enoughBytes - 2 * getPrecision();
      lessBytes >= 0 && isRepaired(createTerms(lessBytes, freedom))) {
    enoughBytes = lessBytes;
    bisect(isRepaired);
  }
  return enoughBytes;
}
