//===- AttentionSchedule.cpp - Attention without its scores ---------------===//
// A CPU device takes rows of queries. A GPU takes blocks, priced by their
// instructions and by the share of the device that they fill, among those that
// its registers and shared memory hold.
//===----------------------------------------------------------------------===//

#include "Kernel/AttentionTerms.h"

using namespace mlir;
using namespace snug;

/// The sums that an invocation keeps. Wider values are done in parts, each of
/// which computes the scores again.
constexpr int64_t maxColumns = 128;
/// The multiply-adds of one trip; lavapipe slows down on longer loops.
constexpr int64_t maxTripTerms = 256;
constexpr int64_t maxKeysPerTrip = 4, maxTeamQueries = 4;
/// A walk ends with a block, so a longer one would waste work on a short cache.
constexpr int64_t maxBlockKeys = 256;
constexpr int64_t maxStagedWords = 1 << 14;

static Config describe(const QueryRows &shape) {
  Config config = {{"columns", shape.columns},
                   {"keys", shape.keys},
                   {"team_size", shape.teamSize},
                   {"teams", shape.teams}};
  if (shape.steps != 0)
    config["steps"] = shape.steps;
  return config;
}

static Config describe(const QueryBlocks &shape) {
  return {{"queries", shape.queries},    {"keys", shape.keys},
          {"team_size", shape.teamSize}, {"teams", shape.teams},
          {"spread", shape.spread},      {"staged", shape.stagedWords}};
}

/// The lanes of a CPU's vector take neighbouring queries, or else share keys.
static QueryRows chooseRows(const AttentionSpace &space, const Target &target,
                            int64_t keys) {
  QueryRows shape{findDivisor(space.valueSize, maxColumns), keys};
  shape.teamSize = int64_t(llvm::PowerOf2Ceil(
      llvm::divideCeil(space.keyCount, keys * maxSerialIterations)));
  int64_t most =
      std::max(std::min<int64_t>(getMaxTeamSize(target), 8), shape.teamSize);
  shape.teams = std::min(space.queryCount, most / shape.teamSize);
  while (shape.teams * shape.teamSize * 2 <= most &&
         shape.teamSize * keys * 4 <= space.keyCount)
    shape.teamSize *= 2;
  return shape;
}

static int64_t chooseKeysPerTrip(const AttentionSpace &space) {
  int64_t terms = space.headSize + findDivisor(space.valueSize, maxColumns);
  return llvm::bit_floor(
      std::clamp<uint64_t>(maxTripTerms / terms, 1, maxKeysPerTrip));
}

/// As measured on lavapipe 26.2. A query's loads are strided, and so longer.
static double estimateDriverBytes(const QueryRows &shape,
                                  const AttentionSpace &space) {
  int64_t steps = shape.steps == 0 ? space.headSize : shape.steps;
  return double(3500 * steps + 1200 * shape.keys * (steps + shape.columns) +
                1500 * shape.columns);
}

/// The best has `cost`.
static void addRows(const AttentionSpace &space, const Target &target,
                    double cost, SmallVectorImpl<ConfigCandidate> &candidates) {
  auto add = [&](const QueryRows &shape, double slowdown) {
    candidates.push_back(
        {describe(shape), cost * slowdown,
         target.joinsLoads ? estimateDriverBytes(shape, space) : 0});
  };
  int64_t best = chooseKeysPerTrip(space);
  for (int64_t keys : {1, 2, 4})
    if (keys == best ||
        (target.tiling == Tiling::Cpu && space.keyCount <= maxSerialIterations))
      add(chooseRows(space, target, keys), keys == best ? 1 : 2);
  QueryRows shortest = chooseRows(space, target, 1);
  shortest.steps = 8;
  int64_t trips = space.headSize / shortest.steps;
  if (target.joinsLoads && trips > 1 &&
      space.keyCount * trips <= maxSerialIterations)
    add(shortest, 4);
}

/// Whether the target holds the blocks. Beside its sums and its scores, an
/// invocation has loads in flight, and addresses.
static bool fits(const QueryBlocks &shape, const AttentionSpace &space,
                 const Target &target) {
  int64_t columns = shape.countColumns(space);
  int64_t registers = shape.queries * (columns + shape.keys + 3) +
                      std::max(4 * (shape.queries + shape.keys), 2 * columns) +
                      24;
  int64_t blocks = llvm::divideCeilSigned(space.keyCount, shape.getBlockKeys());
  return registers <= target.registerWords &&
         shape.getBlockKeys() <= maxBlockKeys &&
         shape.countSharedBytes(space) <= target.maxSharedBytes &&
         blocks * shape.countTrips(space) <= 3 * maxSerialIterations;
}

static double estimateCost(const QueryBlocks &shape,
                           const AttentionSpace &space, const Target &target) {
  // In multiply-adds: a word from shared memory, from the nearest cache, and
  // into that cache; a barrier; and a power with its mask.
  constexpr double sharedCost = 1, cachedCost = 3, fetchCost = 16,
                   barrierCost = 20, powerCost = 20;
  /// The invocations at which a large GPU reaches half its rate.
  constexpr double halfInvocations = 1 << 15;
  auto queries = double(shape.queries), keys = double(shape.keys),
       columns = double(shape.countColumns(space));
  bool isStaged = shape.stagedWords != 0;
  double loadCost = isStaged ? sharedCost : cachedCost;
  double block = double(space.headSize) *
                     (queries * (keys + sharedCost) + keys * loadCost) +
                 double(shape.keys * shape.spread) *
                     (queries * (columns + sharedCost) + columns * loadCost) +
                 queries * (keys * powerCost + columns) + 4 * barrierCost;
  block += double(shape.getBlockKeys() * (space.headSize + space.valueSize)) /
           double(shape.getInvocations()) * fetchCost;
  if (isStaged)
    block += 2 * barrierCost * double(shape.countStages(space));
  double ending = shape.getKeyGroups() == 1
                      ? queries * columns
                      : queries * columns * (barrierCost + 4 * sharedCost);
  auto blocks = double(llvm::divideCeil(space.keyCount, shape.getBlockKeys()));
  auto invocations = double(
      space.batchCount * shape.getInvocations() *
      llvm::divideCeilSigned(space.queryCount, shape.teams * shape.queries));
  // Past a byte for each register, shared memory is what limits occupancy.
  double crowding = double(shape.countSharedBytes(space)) /
                    double(shape.getInvocations() * target.registerWords);
  return (blocks * block + ending) * (invocations + halfInvocations) *
         std::max(crowding, 1.0);
}

/// The best of each size of team and of workgroup.
static SmallVector<ConfigCandidate> listBlocks(const AttentionSpace &space,
                                               const Target &target) {
  SmallVector<ConfigCandidate> candidates;
  int64_t runs = llvm::PowerOf2Ceil(llvm::divideCeil(space.valueSize, 4));
  for (int64_t invocations = 64; invocations <= getMaxTeamSize(target);
       invocations *= 2) {
    for (int64_t teamSize = 8; teamSize <= invocations; teamSize *= 2) {
      SmallVector<ConfigCandidate> own;
      for (int64_t queries : {1, 2, 4}) {
        for (int64_t keys : {1, 2, 4}) {
          for (int64_t staged : {0, 512, 1024, 2048}) {
            QueryBlocks shape{queries,
                              keys,
                              teamSize,
                              invocations / teamSize,
                              std::min(teamSize, runs),
                              staged};
            if (fits(shape, space, target))
              own.push_back(
                  {describe(shape), estimateCost(shape, space, target)});
          }
        }
      }
      if (!own.empty())
        candidates.push_back(std::ranges::min(own, {}, &ConfigCandidate::cost));
    }
  }
  return candidates;
}

static QueryRows readRows(const AttentionSpace &space, const Target &target,
                          ConfigReader &config) {
  QueryRows shape;
  int64_t most = target.maxInvocations;
  shape.columns =
      config.read("columns", {.most = maxColumns, .divides = space.valueSize});
  shape.keys = config.read("keys", {maxKeysPerTrip});
  shape.teamSize =
      config.read("team_size", {.most = most, .isPowerOfTwo = true});
  shape.teams = config.read("teams", {most / shape.teamSize});
  if (config.has("steps"))
    shape.steps = config.read("steps", {space.headSize});
  return shape;
}

static QueryBlocks readBlocks(const Target &target, ConfigReader &config) {
  QueryBlocks shape;
  int64_t most = target.maxInvocations;
  shape.queries = config.read("queries", {maxTeamQueries});
  shape.keys =
      config.read("keys", {.most = maxKeysPerTrip, .isPowerOfTwo = true});
  shape.teamSize = config.read(
      "team_size", {.most = most, .least = 2, .isPowerOfTwo = true});
  shape.teams = config.read(
      "teams", {.most = most / shape.teamSize, .isPowerOfTwo = true});
  shape.spread =
      config.read("spread", {.most = shape.teamSize, .isPowerOfTwo = true});
  shape.stagedWords =
      config.read("staged", {.most = maxStagedWords, .least = 0});
  return shape;
}

namespace {
struct AttentionRules : ScheduleRules {
  SetVector<Operation *> claim(linalg::GenericOp op,
                               const Target &target) const override {
    std::optional<Attention> attention = Attention::match(op);
    if (!attention)
      return {};
    const LoopNest &nest = attention->mixing.nest;
    return nest.countIterations(nest.serial) <= getMaxReductionLength(target)
               ? attention->ops
               : SetVector<Operation *>();
  }

  /// Such as the scale of the keys, which would otherwise copy a whole cache.
  FusionRules getFusionRules() const override {
    return {.repeatsCheapWork = true};
  }

  bool suits(Block &body, const Target &target) const override {
    return followsLastReduction(body) && Attention::ofBody(body);
  }

  int64_t getMaxReductionLength(const Target &target) const override {
    return maxSerialIterations * getMaxTeamSize(target);
  }

  SmallVector<ConfigCandidate>
  listConfigs(KernelOp kernel, const Target &target) const override {
    AttentionSpace space(kernel.getBody().front());
    SmallVector<ConfigCandidate> candidates;
    if (target.tiling != Tiling::Cpu)
      candidates = listBlocks(space, target);
    // Rows can walk more keys than blocks, and need less of a target.
    double cost =
        candidates.empty()
            ? 1
            : 2 * std::ranges::min(candidates, {}, &ConfigCandidate::cost).cost;
    addRows(space, target, cost, candidates);
    return candidates;
  }

  void build(KernelContext &kernel, ConfigReader &config) const override {
    const Target &target = kernel.builder.getTarget();
    if (config.has("queries"))
      buildQueryBlocks(kernel, readBlocks(target, config));
    else
      buildQueryRows(kernel,
                     readRows(AttentionSpace(kernel.body), target, config));
  }
};
} // namespace

const ScheduleRules &snug::getAttentionRules() {
  static const AttentionRules rules;
  return rules;
}
