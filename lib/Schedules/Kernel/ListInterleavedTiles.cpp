//===- ListInterleavedTiles.cpp - Price tiles whose loads are vectors -----===//
// Where a CPU's driver joins loads, a tile is what a BLAS would write: its sums
// in registers, vectors of one side, and broadcasts of the other. Time is
// instructions. Long trips spread the cost of the driver's loop, but it keeps a
// kernel's code in memory, so that is limited.
//===----------------------------------------------------------------------===//

#include "Tiles.h"

using namespace mlir;
using namespace snug;

/// The instructions that lavapipe 26.2 emits for each, with AVX2.
constexpr double tripCost = 70, sumCost = 3, storeCost = 60, startCost = 300;
/// Of a vector whose words are not neighbours.
constexpr double stridedLoadCost = 12;
/// For each word that a narrow factor is made from.
constexpr double wordCost = 2;
/// A step waits this long for the one before it.
constexpr double latencyCost = 9;
/// In the driver's IR: of a trip, and of a broadcast and a vector in it.
constexpr double maxTripSize = 1800, broadcastSize = 3, vectorSize = 13;
/// The driver keeps two copies of each instruction.
constexpr double bytesOfSize = 400;

namespace {
/// What the loads of one position of a side take, for each step.
struct SideCosts {
  SideCosts(const ContractionSpace &space, const Contraction::Side &side) {
    auto findWords = [&](int64_t position) {
      return findStoredWords(side.operand->get(),
                             space.getElement(side, position, 0));
    };
    SmallVector<StoredWord> words = findWords(0);
    if (words.empty())
      return;
    isAdjacent = side.size > 1 && std::abs(findWords(1).front().position -
                                           words.front().position) <= 1;
    loads = 1 / double(std::max<int64_t>(space.countStepsInWord(side), 1));
    if (getElementBytes(getElementTypeOrSelf(words.front().input)) < 4)
      unpacking = wordCost * double(words.size());
  }

  double loads = 1, unpacking = 0;
  bool isAdjacent = false;
};
} // namespace

/// For each step. Neighbours in a row of an image share most of a window's row,
/// and each load has a mask for the padding.
static double countBroadcasts(const ContractionSpace &space,
                              const Contraction::Side &side, int64_t size) {
  if (!hasWindow(space.contraction, side) || side.loops.empty())
    return double(size);
  constexpr double masked = 2, maskedAndAddressed = 4;
  if (space.contraction.nest.extents[side.loops.back()] % size != 0)
    return maskedAndAddressed * double(size);
  int64_t row = std::min<int64_t>(space.countInnermostSteps(), 8);
  return masked * double(space.countDistinct(side, size, row)) / double(row);
}

/// Whole inner loops and a part of the next, so that a trip's addresses differ
/// by constants. Only the outermost loop may leave a rest.
static SmallVector<int64_t> listSteps(const ContractionSpace &space) {
  const LoopNest &nest = space.contraction.nest;
  SmallVector<int64_t> choices = {1};
  int64_t inner = 1;
  for (unsigned loop : llvm::reverse(nest.serial)) {
    int64_t extent = nest.extents[loop];
    for (int64_t part = 2;
         part <= std::min(extent, RegisterTile::maxSteps / inner); ++part)
      if (extent % part == 0 ||
          (inner * extent == space.stepCount && llvm::isPowerOf2_64(part)))
        choices.push_back(inner * part);
    inner *= extent;
  }
  // A part of a word would be unpacked by shifts that vary.
  int64_t inWord =
      std::max({space.countStepsInWord(space.contraction.rows),
                space.countStepsInWord(space.contraction.columns), int64_t(1)});
  llvm::erase_if(choices, [&](int64_t steps) {
    return steps % inWord != 0 || (inWord > 1 && !llvm::isPowerOf2_64(steps));
  });
  return choices;
}

static void addTiles(const ContractionSpace &space, RegisterTile tile,
                     SmallVectorImpl<ConfigCandidate> &candidates) {
  const auto &down = tile.getDown(space), &across = tile.getAcross(space);
  SideCosts downCosts(space, down), acrossCosts(space, across);
  double vectorCost =
      acrossCosts.loads * (acrossCosts.isAdjacent ? 1 : stridedLoadCost) +
      acrossCosts.unpacking;
  SmallVector<int64_t> choices = listSteps(space);
  for (tile.down = 1;
       tile.down <= std::min(down.size, RegisterTile::cpuRegisters - 2);
       ++tile.down) {
    double broadcasts = countBroadcasts(space, down, tile.down);
    for (tile.across = 1;
         tile.across <= std::min<int64_t>(across.size / tile.lanesAcross, 4) &&
         (tile.down + 1) * tile.across < RegisterTile::cpuRegisters;
         ++tile.across) {
      auto sums = double(tile.down * tile.across),
           vectors = double(tile.across);
      // A broadcast code is unpacked as a scalar, and then moved.
      double step = sums + broadcasts * (1 + 2 * downCosts.unpacking) +
                    vectors * vectorCost;
      double stepSize =
          sums + broadcasts * (broadcastSize + downCosts.unpacking) +
          vectors * (vectorSize * acrossCosts.loads + acrossCosts.unpacking);
      auto tiles =
          double(llvm::divideCeil(down.size, tile.down) *
                 llvm::divideCeil(across.size, tile.across * tile.lanesAcross));
      for (int64_t steps : choices) {
        double size = double(steps + space.stepCount % steps) * stepSize;
        if (steps != choices.front() && size > maxTripSize)
          continue;
        tile.stepsPerTrip = steps;
        int64_t trips = space.stepCount / steps;
        // Broadcasts that wait for a later step push the sums out.
        bool spills =
            broadcasts < 2 * double(tile.down) &&
            hasWindow(space.contraction, down) &&
            tile.countHeldSteps(space) == 1 &&
            tile.down * (tile.across + 1) + 3 >= RegisterTile::cpuRegisters;
        double cost = double(space.stepCount) *
                          std::max(step + (spills ? sums : 0), latencyCost) +
                      double(trips) * (tripCost + sumCost * sums) + startCost +
                      storeCost * sums;
        candidates.push_back(
            {tile.describe(), cost * tiles, size * bytesOfSize});
      }
    }
  }
}

SmallVector<ConfigCandidate>
snug::listInterleavedTiles(const ContractionSpace &space,
                           const Target &target) {
  SmallVector<ConfigCandidate> candidates;
  if (!target.joinsLoads || target.subgroupSize > target.maxInvocations)
    return candidates;
  for (bool rowsGoDown : {true, false}) {
    RegisterTile tile{.rowsGoDown = rowsGoDown,
                      .lanesAcross = target.subgroupSize,
                      .isInterleaved = true};
    // Padding would give each lane an address and a mask of its own.
    if (!hasWindow(space.contraction, tile.getAcross(space)))
      addTiles(space, tile, candidates);
  }
  return candidates;
}
