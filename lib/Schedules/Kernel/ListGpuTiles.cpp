//===- ListGpuTiles.cpp - Price a contraction's tiles for a GPU -----------===//
// Time is work, padding included, over the tile's rate and the share of the
// device that it fills.
//===----------------------------------------------------------------------===//

#include "Team.h"
#include "Tiles.h"

using namespace mlir;
using namespace snug;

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
                    space.chooseStepsPerTrip(target),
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

/// For a device whose shared memory is no faster than its cache. A workgroup's
/// invocations all load the same elements of the side that goes down.
static SmallVector<RegisterTile>
listUnsharedTiles(const ContractionSpace &space, const Target &target) {
  SmallVector<RegisterTile> tiles;
  for (int64_t down : {16, 8}) {
    for (bool rowsGoDown : {true, false}) {
      RegisterTile tile{rowsGoDown, space.chooseStepsPerTrip(target)};
      int64_t acrossSize = tile.getAcross(space).size;
      tile.down = std::min(down, tile.getDown(space).size);
      tile.across = std::min<int64_t>(4, acrossSize);
      tile.lanesAcross = std::min<int64_t>(
          32, llvm::divideCeilSigned(acrossSize, tile.across));
      if (2 * tile.down * tile.across <= target.registerWords)
        tiles.push_back(tile);
    }
  }
  return tiles;
}

SmallVector<ConfigCandidate> snug::listGpuTiles(const ContractionSpace &space,
                                                const Target &target) {
  RegisterTile split = getSplitTile(space, target);
  SmallVector<ConfigCandidate> candidates = {
      {split.describe(),
       estimateGpuCost(space, 4 * split.lanesDown, 4 * split.lanesAcross,
                       {21.8, 1600.0 / double(split.teamSize)})}};
  // Each fits the 16 KiB of shared memory that Vulkan promises.
  for (auto [tile, speed] :
       {std::pair{SharedTile{32, 32, 4}, GpuSpeed{25.6, 190}},
        std::pair{SharedTile{64, 16, 4}, GpuSpeed{31.3, 140}},
        std::pair{SharedTile{128, 8, 8}, GpuSpeed{35.6, 125}}})
    if (tile.getInvocations() <= target.maxInvocations &&
        2 * tile.ownSize * tile.ownSize <= target.registerWords)
      candidates.push_back(
          {tile.describe(),
           estimateGpuCost(space, tile.size, tile.size, speed)});

  // No rate is known for these, so they wait for a tuner to find them faster.
  double cost = std::ranges::min(candidates, {}, &ConfigCandidate::cost).cost;
  for (const RegisterTile &tile : listUnsharedTiles(space, target))
    candidates.push_back({tile.describe(), cost *= 1.05});
  return candidates;
}
