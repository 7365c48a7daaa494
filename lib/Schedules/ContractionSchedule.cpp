//===- ContractionSchedule.cpp - Sums of products, in tiles ---------------===//
// Lists the tiles that the target's limits allow, each with its estimated time.
// On a CPU device, time is instructions. On a GPU it is work, padding included,
// over the tile's rate and the share of the device that it fills.
//===----------------------------------------------------------------------===//

#include "Kernel/Team.h"
#include "Kernel/Tiles.h"

#include <set>

using namespace mlir;
using namespace snug;

/// The steps of one trip: a row of a convolution's window, whose loads
/// neighbouring outputs share, or else one wide load's worth.
static int64_t chooseStepsPerTrip(const ContractionSpace &space,
                                  const Target &target) {
  int64_t innermost = space.countInnermostSteps();
  return innermost < 8 ? innermost : getRunLength(target);
}

static Config describeTile(const RegisterTile &tile) {
  return {{"rows_go_down", tile.rowsGoDown},
          {"steps", tile.stepsPerTrip},
          {"down", tile.down},
          {"across", tile.across},
          {"teams_down", tile.lanesDown},
          {"teams_across", tile.lanesAcross},
          {"team_size", tile.teamSize}};
}

static Config describeTile(const SharedTile &tile) {
  return {{"square", tile.size}, {"depth", tile.depth}, {"own", tile.ownSize}};
}

//===----------------------------------------------------------------------===//
// CPU devices
//===----------------------------------------------------------------------===//

/// The instructions that lavapipe 26.2 emits for each, with AVX2.
constexpr double multiplyAddCost = 2.5, sharedLoadCost = 12, ownLoadCost = 64;
/// A longer loop no longer fits the processor's cache of decoded instructions.
constexpr double maxTripCost = 1600;
constexpr int64_t maxTileDown = 32, maxStepsPerTrip = 32;
/// For each word that a code comes from.
constexpr double unpackCost = 2;
/// Sums lie on the stack between trips, which favours long ones.
constexpr double carryCost = 6;

/// The loads of one trip for `size` positions of a side.
static double countLoads(const ContractionSpace &space, const Target &target,
                         const Contraction::Side &side, int64_t size,
                         int64_t steps) {
  linalg::GenericOp op = space.contraction.nest.op;
  std::set<Index> elements;
  for (int64_t position = 0; position < size; ++position)
    for (int64_t step = 0; step < steps; ++step)
      elements.insert(applyMap(op.getMatchingIndexingMap(side.operand),
                               space.getLoops(side, 0, position, step)));
  // A tile that starts anywhere in a row of an image shares no load, and needs
  // an address for each.
  int64_t rowLength = side.loops.empty()
                          ? 1
                          : space.contraction.nest.extents[side.loops.back()];
  if (side.loops.size() > 1 && rowLength % size != 0 && size % rowLength != 0)
    return 1.5 * double(size * steps);
  int64_t run = getRunLength(target);
  bool isPaired =
      run == 2 && ((size % 2 == 0 && space.areAdjacent(side, false)) ||
                   (steps % 2 == 0 && space.areAdjacent(side, true)));
  return double(elements.size()) / (isPaired ? 2 : 1);
}

namespace {
/// What one position of a side takes in one trip, if its factors have codes.
struct CodeCosts {
  CodeCosts(const ContractionSpace &space, const Target &target,
            const Contraction::Side &side, int64_t steps) {
    int64_t size = std::min<int64_t>(side.size, 4), run = getRunLength(target);
    std::set<std::pair<unsigned, int64_t>> words;
    for (int64_t position = 0; position < size; ++position) {
      for (int64_t step = 0; step < steps; ++step) {
        for (auto [input, word] : space.findWords(side, position, step)) {
          words.emplace(input.getArgNumber(), word);
          unpacking += unpackCost / double(size);
        }
      }
    }
    for (auto [input, word] : words) {
      bool isInRun = llvm::all_of(llvm::seq(run), [&](int64_t lane) {
        return words.contains({input, word - word % run + lane});
      });
      loads += 1 / double(isInRun ? size * run : size);
    }
  }

  double loads = 0, unpacking = 0;
};
} // namespace

/// For each step of the sum. The codes are those of the sides down and across.
static double estimateCpuCost(const ContractionSpace &space,
                              const Target &target, const RegisterTile &tile,
                              const CodeCosts &codesDown,
                              const CodeCosts &codesAcross) {
  const auto &down = tile.getDown(space), &across = tile.getAcross(space);
  int64_t steps = tile.stepsPerTrip;
  auto priceSide = [&](const Contraction::Side &side, int64_t size,
                       const CodeCosts &codes, double loadCost) {
    return codes.loads == 0
               ? loadCost * countLoads(space, target, side, size, steps)
               : (loadCost * codes.loads + codes.unpacking) * double(size);
  };
  double trip = multiplyAddCost * double(tile.down * tile.across * steps) +
                priceSide(down, tile.down, codesDown, sharedLoadCost) +
                priceSide(across, tile.across, codesAcross, ownLoadCost);
  trip *= std::max(trip / maxTripCost, 1.0);
  // Without codes all tiles have the same steps, and so the same carries.
  if (codesDown.loads != 0 || codesAcross.loads != 0)
    trip += carryCost * double(tile.down * tile.across);
  return trip / double(steps) *
         double(llvm::divideCeil(down.size, tile.down) *
                llvm::divideCeil(across.size, tile.across * tile.lanesAcross));
}

/// Longer trips use all the codes of a word, and the whole group of a scale.
static SmallVector<int64_t> listStepsPerTrip(const ContractionSpace &space,
                                             const Target &target) {
  SmallVector<int64_t> choices = {chooseStepsPerTrip(space, target)};
  if (std::max(space.countStepsInWord(space.contraction.rows),
               space.countStepsInWord(space.contraction.columns)) > 1)
    for (int64_t steps = 2 * choices.front();
         steps <= maxStepsPerTrip && space.countInnermostSteps() % steps == 0;
         steps *= 2)
      choices.push_back(steps);
  return choices;
}

static SmallVector<ConfigCandidate> listCpuTiles(const ContractionSpace &space,
                                                 const Target &target) {
  int64_t lanes = std::min(target.subgroupSize ? target.subgroupSize : 8,
                           target.maxInvocations);
  SmallVector<ConfigCandidate> candidates;
  for (int64_t steps : listStepsPerTrip(space, target)) {
    for (bool rowsGoDown : {true, false}) {
      RegisterTile tile{rowsGoDown, steps};
      CodeCosts codesDown(space, target, tile.getDown(space), steps),
          codesAcross(space, target, tile.getAcross(space), steps);
      int64_t acrossSize = tile.getAcross(space).size;
      // Tiles 8 across count fewer instructions, but run slower.
      for (int64_t across : {4, 2}) {
        tile.across = std::min(across, acrossSize);
        tile.lanesAcross =
            std::min(lanes, llvm::divideCeilSigned(acrossSize, tile.across));
        for (tile.down = std::min(tile.getDown(space).size, maxTileDown);
             tile.down > 0; --tile.down)
          candidates.push_back(
              {describeTile(tile),
               estimateCpuCost(space, target, tile, codesDown, codesAcross)});
      }
    }
  }
  return candidates;
}

//===----------------------------------------------------------------------===//
// GPUs
//===----------------------------------------------------------------------===//

namespace {
/// Fitted to trial shaders on an H100; only the ratios matter.
struct GpuSpeed {
  /// TFLOP/s with workgroups to spare.
  double rate;
  /// The workgroups at which it reaches half of that.
  double halfWorkgroups;
};
} // namespace

static double estimateGpuCost(const ContractionSpace &space, int64_t rows,
                              int64_t columns, GpuSpeed speed) {
  int64_t workgroups =
      space.batchCount *
      llvm::divideCeilSigned(space.contraction.rows.size, rows) *
      llvm::divideCeilSigned(space.contraction.columns.size, columns);
  return (double(workgroups) + speed.halfWorkgroups) * double(rows * columns) /
         speed.rate;
}

/// Tiles of 4x4 for 32 invocations, and as many of those as divide the trips.
static RegisterTile getSplitTile(const ContractionSpace &space,
                                 const Target &target) {
  int64_t rows = space.contraction.rows.size,
          columns = space.contraction.columns.size;
  int64_t lanesDown = rows <= 4 ? 1 : columns <= 4 ? 32 : 4;
  RegisterTile tile{/*rowsGoDown=*/true,
                    chooseStepsPerTrip(space, target),
                    std::min<int64_t>(4, rows),
                    std::min<int64_t>(4, columns),
                    lanesDown,
                    32 / lanesDown};
  int64_t trips = space.stepCount / tile.stepsPerTrip;
  int64_t most = getMaxTeamSize(target) / 32;
  while (tile.teamSize < most && trips % (tile.teamSize * 2) == 0 &&
         trips >= tile.teamSize * 4)
    tile.teamSize *= 2;
  return tile;
}

static SmallVector<ConfigCandidate> listGpuTiles(const ContractionSpace &space,
                                                 const Target &target) {
  RegisterTile split = getSplitTile(space, target);
  SmallVector<ConfigCandidate> candidates = {
      {describeTile(split),
       estimateGpuCost(space, 4 * split.lanesDown, 4 * split.lanesAcross,
                       {21.8, 1600.0 / double(split.teamSize)})}};
  // Each fits the 16 KiB of shared memory that Vulkan promises.
  for (auto [tile, speed] :
       {std::pair{SharedTile{32, 32, 4}, GpuSpeed{25.6, 190}},
        std::pair{SharedTile{64, 16, 4}, GpuSpeed{31.3, 140}},
        std::pair{SharedTile{128, 8, 8}, GpuSpeed{35.6, 125}}})
    if (tile.getInvocations() <= target.maxInvocations)
      candidates.push_back(
          {describeTile(tile),
           estimateGpuCost(space, tile.size, tile.size, speed)});
  return candidates;
}

//===----------------------------------------------------------------------===//
// The schedule
//===----------------------------------------------------------------------===//

static RegisterTile readRegisterTile(const ContractionSpace &space,
                                     const Target &target,
                                     ConfigReader &config) {
  RegisterTile tile;
  tile.rowsGoDown = config.read("rows_go_down", {.most = 1, .least = 0});
  tile.stepsPerTrip = config.read("steps", {maxStepsPerTrip});
  tile.down =
      config.read("down", {std::min(tile.getDown(space).size, maxTileDown)});
  tile.across =
      config.read("across", {std::min<int64_t>(tile.getAcross(space).size, 8)});
  tile.lanesDown = config.read("teams_down", {target.maxInvocations});
  tile.lanesAcross = config.read("teams_across", {target.maxInvocations});
  tile.teamSize = config.read("team_size",
                              {.most = target.maxInvocations,
                               .isPowerOfTwo = true,
                               .divides = space.stepCount / tile.stepsPerTrip});
  return tile;
}

static SharedTile readSharedTile(ConfigReader &config) {
  SharedTile tile{};
  tile.ownSize =
      config.read("own", {.most = 8, .least = 4, .isPowerOfTwo = true});
  tile.size =
      config.read("square", {.most = 128, .least = 16, .isPowerOfTwo = true});
  // Each invocation stages whole vectors, and all stage equally many.
  int64_t leastDepth =
      std::max<int64_t>(4 * tile.getInvocations() / tile.size, 4);
  tile.depth = config.read(
      "depth", {.most = 32, .least = leastDepth, .isPowerOfTwo = true});
  return tile;
}

namespace {
struct ContractionRules : ScheduleRules {
  Fit rate(linalg::GenericOp op, const Target &target) const override {
    return matchForTiles(op, target) ? Fit::Tiled : Fit::None;
  }

  FusionRules getFusionRules() const override { return {.isTiled = true}; }

  bool suits(Block &body, const Target &target) const override {
    SmallVector<linalg::GenericOp> reductions = getReductions(body);
    return reductions.size() == 1 && Contraction::match(reductions.front()) &&
           followsLastReduction(body);
  }

  SmallVector<ConfigCandidate>
  listConfigs(KernelOp kernel, const Target &target) const override {
    ContractionSpace space(kernel.getBody().front(), target);
    return (target.tiling == Tiling::Cpu ? listCpuTiles : listGpuTiles)(space,
                                                                        target);
  }

  void build(KernelContext &kernel, ConfigReader &config) const override {
    ContractionTerms terms(kernel);
    if (config.has("square"))
      buildSharedTiles(terms, readSharedTile(config));
    else
      buildRegisterTiles(
          terms, readRegisterTile(terms, kernel.builder.getTarget(), config));
  }
};
} // namespace

const ScheduleRules &snug::getContractionRules() {
  static const ContractionRules rules;
  return rules;
}
