//===- ContractionSchedule.cpp - The cost model for contractions ----------===//
// Estimates the time of each tile that the target's limits allow, and builds
// the best. On a CPU device, time is instructions. On a GPU it is work, padding
// included, over the tile's rate and the share of the device that it fills.
//===----------------------------------------------------------------------===//

#include "snug/Schedules/Schedules.h"

#include <set>

using namespace mlir;
using namespace snug;

/// The steps of one trip: a row of a convolution's window, whose loads
/// neighbouring outputs share, or else one wide load's worth.
static int64_t chooseStepsPerTrip(const ContractionTerms &terms) {
  const LoopNest &nest = terms.contraction.nest;
  int64_t innermost = nest.extents[nest.serial.back()];
  return innermost < 8 ? innermost
                       : getRunLength(terms.kernel.builder.getTarget());
}

//===----------------------------------------------------------------------===//
// CPU devices
//===----------------------------------------------------------------------===//

/// The instructions that lavapipe 26.2 emits for each, with AVX2.
constexpr double multiplyAddCost = 2.5, sharedLoadCost = 12, ownLoadCost = 64;
/// A longer loop no longer fits the processor's cache of decoded instructions.
constexpr double maxTripCost = 1600;
constexpr int64_t maxTileDown = 32;

/// The loads of one trip for `size` positions of a side.
static double countLoads(const ContractionTerms &terms,
                         const Contraction::Side &side, int64_t size,
                         int64_t steps) {
  linalg::GenericOp op = terms.contraction.nest.op;
  std::set<Index> elements;
  for (int64_t position = 0; position < size; ++position)
    for (int64_t step = 0; step < steps; ++step)
      elements.insert(applyMap(op.getMatchingIndexingMap(side.operand),
                               terms.getLoops(side, 0, position, step)));
  // A tile that starts anywhere in a row of an image shares no load, and needs
  // an address for each.
  int64_t rowLength = side.loops.empty()
                          ? 1
                          : terms.contraction.nest.extents[side.loops.back()];
  if (side.loops.size() > 1 && rowLength % size != 0 && size % rowLength != 0)
    return 1.5 * double(size * steps);
  int64_t run = getRunLength(terms.kernel.builder.getTarget());
  bool isPaired =
      run == 2 && ((size % 2 == 0 && terms.areAdjacent(side, false)) ||
                   (steps % 2 == 0 && terms.areAdjacent(side, true)));
  return double(elements.size()) / (isPaired ? 2 : 1);
}

static double estimateCpuCost(const ContractionTerms &terms,
                              const RegisterTile &tile) {
  const auto &down = tile.getDown(terms), &across = tile.getAcross(terms);
  int64_t steps = tile.stepsPerTrip;
  double trip = multiplyAddCost * double(tile.down * tile.across * steps) +
                sharedLoadCost * countLoads(terms, down, tile.down, steps) +
                ownLoadCost * countLoads(terms, across, tile.across, steps);
  return trip * std::max(trip / maxTripCost, 1.0) *
         double(llvm::divideCeil(down.size, tile.down) *
                llvm::divideCeil(across.size, tile.across * tile.lanesAcross));
}

static RegisterTile chooseCpuTile(const ContractionTerms &terms) {
  const Target &target = terms.kernel.builder.getTarget();
  int64_t lanes = std::min(target.subgroupSize ? target.subgroupSize : 8,
                           target.maxInvocations);
  std::optional<std::pair<double, RegisterTile>> best;
  for (bool rowsGoDown : {true, false}) {
    RegisterTile tile{rowsGoDown, chooseStepsPerTrip(terms)};
    int64_t acrossSize = tile.getAcross(terms).size;
    // Tiles 8 across count fewer instructions, but run slower.
    for (int64_t across : {4, 2}) {
      tile.across = std::min(across, acrossSize);
      tile.lanesAcross =
          std::min(lanes, llvm::divideCeilSigned(acrossSize, tile.across));
      for (tile.down = std::min(tile.getDown(terms).size, maxTileDown);
           tile.down > 0; --tile.down)
        if (double cost = estimateCpuCost(terms, tile);
            !best || cost < best->first)
          best = {cost, tile};
    }
  }
  return best->second;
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

static double estimateGpuCost(const ContractionTerms &terms, int64_t rows,
                              int64_t columns, GpuSpeed speed) {
  int64_t workgroups =
      terms.batchCount *
      llvm::divideCeilSigned(terms.contraction.rows.size, rows) *
      llvm::divideCeilSigned(terms.contraction.columns.size, columns);
  return (double(workgroups) + speed.halfWorkgroups) * double(rows * columns) /
         speed.rate;
}

/// Tiles of 4x4 for 32 invocations, and as many of those as divide the trips.
static RegisterTile getSplitTile(const ContractionTerms &terms) {
  int64_t rows = terms.contraction.rows.size,
          columns = terms.contraction.columns.size;
  int64_t lanesDown = rows <= 4 ? 1 : columns <= 4 ? 32 : 4;
  RegisterTile tile{/*rowsGoDown=*/true,
                    chooseStepsPerTrip(terms),
                    std::min<int64_t>(4, rows),
                    std::min<int64_t>(4, columns),
                    lanesDown,
                    32 / lanesDown};
  int64_t trips = terms.stepCount / tile.stepsPerTrip;
  int64_t most = getMaxTeamSize(terms.kernel.builder.getTarget()) / 32;
  while (tile.teamSize < most && trips % (tile.teamSize * 2) == 0 &&
         trips >= tile.teamSize * 4)
    tile.teamSize *= 2;
  return tile;
}

void snug::buildTiles(ContractionTerms &terms) {
  const Target &target = terms.kernel.builder.getTarget();
  if (target.tiling == Tiling::Cpu)
    return buildRegisterTiles(terms, chooseCpuTile(terms));

  RegisterTile split = getSplitTile(terms);
  double least =
      estimateGpuCost(terms, 4 * split.lanesDown, 4 * split.lanesAcross,
                      {21.8, 1600.0 / double(split.teamSize)});
  std::optional<SharedTile> best;
  // Each fits the 16 KiB of shared memory that Vulkan promises.
  for (auto [tile, speed] :
       {std::pair{SharedTile{32, 32, 4}, GpuSpeed{25.6, 190}},
        std::pair{SharedTile{64, 16, 4}, GpuSpeed{31.3, 140}},
        std::pair{SharedTile{128, 8, 8}, GpuSpeed{35.6, 125}}}) {
    double cost = estimateGpuCost(terms, tile.size, tile.size, speed);
    if (tile.getInvocations() <= target.maxInvocations && cost < least) {
      least = cost;
      best = tile;
    }
  }
  if (best)
    return buildSharedTiles(terms, *best);
  buildRegisterTiles(terms, split);
}
