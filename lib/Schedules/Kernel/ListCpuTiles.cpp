//===- ListCpuTiles.cpp - Price a contraction's tiles for lavapipe --------===//
// Where each lane loads for itself, time is instructions.
//===----------------------------------------------------------------------===//

#include "Tiles.h"

#include <set>

using namespace mlir;
using namespace snug;

/// The instructions that lavapipe 26.2 emits for each, with AVX2.
constexpr double multiplyAddCost = 2.5, sharedLoadCost = 12, ownLoadCost = 64;
/// A longer loop no longer fits the processor's cache of decoded instructions.
constexpr double maxTripCost = 1600;
/// For each word that a code comes from.
constexpr double unpackCost = 2;
/// Sums lie on the stack between trips, which favours long ones.
constexpr double carryCost = 6;

/// The loads of one trip for `size` positions of a side.
static double countLoads(const ContractionSpace &space, const Target &target,
                         const Contraction::Side &side, int64_t size,
                         int64_t steps) {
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
  return double(space.countDistinct(side, size, steps)) / (isPaired ? 2 : 1);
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
  SmallVector<int64_t> choices = {space.chooseStepsPerTrip(target)};
  if (std::max(space.countStepsInWord(space.contraction.rows),
               space.countStepsInWord(space.contraction.columns)) > 1)
    for (int64_t steps = 2 * choices.front();
         steps <= 32 && space.countInnermostSteps() % steps == 0; steps *= 2)
      choices.push_back(steps);
  return choices;
}

SmallVector<ConfigCandidate> snug::listCpuTiles(const ContractionSpace &space,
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
        for (tile.down =
                 std::min(tile.getDown(space).size, RegisterTile::maxDown);
             tile.down > 0; --tile.down)
          candidates.push_back(
              {tile.describe(),
               estimateCpuCost(space, target, tile, codesDown, codesAcross)});
      }
    }
  }
  return candidates;
}
