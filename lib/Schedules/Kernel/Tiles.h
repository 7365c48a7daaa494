//===- Tiles.h - The two ways to tile a contraction -------------*- C++ -*-===//

#ifndef SNUG_LIB_SCHEDULES_KERNEL_TILES_H
#define SNUG_LIB_SCHEDULES_KERNEL_TILES_H

#include "ContractionTerms.h"

namespace snug {

/// A tile in each invocation's registers, `down` one side and `across` the
/// other.
struct RegisterTile {
  const Contraction::Side &getDown(const ContractionSpace &space) const {
    return rowsGoDown ? space.contraction.rows : space.contraction.columns;
  }
  const Contraction::Side &getAcross(const ContractionSpace &space) const {
    return rowsGoDown ? space.contraction.columns : space.contraction.rows;
  }

  /// Whether a side has codes, and scaling the sums of a trip is less work than
  /// scaling those.
  bool scalesSums(const ContractionSpace &space) const {
    if (isInterleaved)
      return down <= 2 && space.countStepsInWord(getAcross(space)) != 0;
    return (down < stepsPerTrip &&
            space.countStepsInWord(getAcross(space)) != 0) ||
           (across < stepsPerTrip &&
            space.countStepsInWord(getDown(space)) != 0);
  }

  /// A row of a window, if a CPU's registers hold its factors across beside
  /// the sums; else 1.
  int64_t countHeldSteps(const ContractionSpace &space) const {
    int64_t row = space.countInnermostSteps();
    return hasWindow(space.contraction) && stepsPerTrip % row == 0 &&
                   (down + row) * across < cpuRegisters
               ? row
               : 1;
  }

  Config describe() const;

  /// Of AVX2.
  static constexpr int64_t cpuRegisters = 16;
  static constexpr int64_t maxDown = 32, maxSteps = 64;

  bool rowsGoDown = true;
  int64_t stepsPerTrip = 1;
  int64_t down = 1, across = 1;
  /// The tiles of a workgroup.
  int64_t lanesDown = 1, lanesAcross = 1;
  /// The invocations that share a tile; it divides the trips.
  int64_t teamSize = 1;
  /// The tiles of a workgroup take turns along the side across, so that their
  /// loads are neighbours. Together they must fit in that side.
  bool isInterleaved = false;
};

/// A square for a workgroup, which stages both operands in shared memory.
struct SharedTile {
  int64_t getInvocationsAcross() const { return size / ownSize; }
  int64_t getInvocations() const {
    return getInvocationsAcross() * getInvocationsAcross();
  }
  /// Padded, so that invocations in different rows use different banks.
  int64_t getPaddedDepth() const { return depth + 4; }
  /// The `i`th position of the `owner`th invocation along a side. Its runs of
  /// four are interleaved with the others', to keep their accesses adjacent.
  IndexExpr getOwnPosition(const IndexExpr &owner, int64_t i) const {
    return owner * 4 + i / 4 * (getInvocationsAcross() * 4) + i % 4;
  }

  Config describe() const;

  /// The square's side, the steps staged at once, and one invocation's side.
  int64_t size, depth, ownSize;
};

/// The tiles that the target's limits allow, each with its estimated time.
llvm::SmallVector<ConfigCandidate> listCpuTiles(const ContractionSpace &space,
                                                const Target &target);
llvm::SmallVector<ConfigCandidate> listGpuTiles(const ContractionSpace &space,
                                                const Target &target);
/// Empty unless the target joins loads, and a side is as long as a subgroup.
llvm::SmallVector<ConfigCandidate>
listInterleavedTiles(const ContractionSpace &space, const Target &target);

void buildRegisterTiles(ContractionTerms &terms, const RegisterTile &shape);
void buildSharedTiles(ContractionTerms &terms, const SharedTile &shape);

} // namespace snug

#endif // SNUG_LIB_SCHEDULES_KERNEL_TILES_H
