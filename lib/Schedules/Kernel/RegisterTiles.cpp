//===- RegisterTiles.cpp - Contractions from registers --------------------===//
// Each invocation sums a tile of outputs, and loads both operands itself.
//
// Lavapipe runs eight invocations as the lanes of a vector, and loads lane by
// lane unless it sees that the address is the same for all. So there a
// workgroup shares its stretch `down` one side, and each invocation takes a few
// elements `across` the other. On a GPU this serves outputs too small to fill
// the device: a team shares each tile, and splits the reduction.
//===----------------------------------------------------------------------===//

#include "Team.h"
#include "Tiles.h"

#include <numeric>

using namespace mlir;
using namespace snug;

namespace {
/// One invocation's part of a side. The last tile is moved back to end with the
/// side, so that no load needs a check; it does not store what it repeats.
struct Tile {
  Tile(const IndexExpr &number, int64_t size, int64_t sideSize)
      : size(size), ownStart(number * size) {
    bool isExact = ownStart.getHighest() + size <= sideSize;
    run = isExact ? size : std::gcd(size, sideSize);
    start = (number * (size / run))
                .min(isExact ? sideSize : (sideSize - size) / run) *
            run;
  }

  int64_t size;
  /// The tile moves back by a multiple of this.
  int64_t run;
  IndexExpr start, ownStart;
};

struct TileSums {
  Values readSteps(const Contraction::Side &side, const IndexExpr &position,
                   const IndexExpr &first, int64_t count) {
    Values factors;
    for (int64_t k = 0; k < count; ++k)
      factors.push_back(terms.readFactor(side, batch, position, first + k));
    return factors;
  }

  /// Sum by sum, so that each code is unpacked as it is used.
  Values addCodes(const IndexExpr &first, int64_t count, Values sums) {
    const Contraction::Side &side = shape.getDown(terms);
    for (int64_t i = 0; i < down.size; ++i) {
      Values common = readSteps(side, down.start + i, first, count);
      for (int64_t j = 0; j < across.size; ++j) {
        Value &sum = sums[i * across.size + j];
        sum = terms.addProducts(
            side, common,
            readSteps(shape.getAcross(terms), across.start + j, first, count),
            sum);
      }
    }
    return sums;
  }

  /// Row by row, so that each sum is in a register for all `count` steps.
  Values addSteps(const IndexExpr &first, int64_t count, Values sums) {
    if (shape.scalesSums(terms))
      return addCodes(first, count, std::move(sums));
    Values own;
    for (int64_t k = 0; k < count; ++k)
      for (int64_t j = 0; j < across.size; ++j)
        own.push_back(terms.readFactor(shape.getAcross(terms), batch,
                                       across.start + j, first + k));
    for (int64_t i = 0; i < down.size; ++i) {
      for (int64_t k = 0; k < count; ++k) {
        Value common = terms.readFactor(shape.getDown(terms), batch,
                                        down.start + i, first + k);
        for (int64_t j = 0; j < across.size; ++j) {
          Value &sum = sums[i * across.size + j];
          sum = terms.multiplyAdd(shape.getDown(terms), common,
                                  own[k * across.size + j], sum);
        }
      }
    }
    return sums;
  }

  Values addAll(Team &team) {
    KernelBuilder &builder = terms.kernel.builder;
    int64_t steps = shape.stepsPerTrip, trips = terms.stepCount / steps;
    Values sums = builder.loop(
        trips / team.size, 1,
        Values(down.size * across.size, builder.getZero(terms.type)),
        [&](const IndexExpr &trip, Values running) {
          return addSteps((trip * team.size + team.member) * steps, steps,
                          std::move(running));
        });
    return addSteps(trips * steps, terms.stepCount % steps,
                    team.join(terms.getAdditionName(), sums));
  }

  void storeRows(const IndexExpr &first, ValueRange sums) {
    KernelBuilder &builder = terms.kernel.builder;
    Value ownsRows = builder.isLess(down.ownStart, first + 1);
    for (int64_t firstJ = 0; firstJ < across.size; firstJ += across.run) {
      Value ownsColumns =
          builder.isLess(across.ownStart, across.start + firstJ + 1);
      builder.when(builder.both(ownsRows, ownsColumns), [&] {
        for (int64_t i = 0; i < int64_t(sums.size()) / across.size; ++i) {
          for (int64_t j = firstJ; j < firstJ + across.run; ++j) {
            IndexExpr row = first + i, column = across.start + j;
            if (!shape.rowsGoDown)
              std::swap(row, column);
            terms.store(batch, row, column, sums[i * across.size + j]);
          }
        }
      });
    }
  }

  void store(const Values &sums) {
    KernelBuilder &builder = terms.kernel.builder;
    // Enough neighbours along the output's memory for a wide store.
    int64_t rows = shape.rowsGoDown
                       ? 1
                       : std::gcd(down.run, getRunLength(builder.getTarget()));
    builder.forEachRun(sums, rows * across.size,
                       [&](const IndexExpr &run, ValueRange own) {
                         storeRows(down.start + run * rows, own);
                       });
  }

  ContractionTerms &terms;
  const RegisterTile &shape;
  IndexExpr batch;
  Tile down, across;
};
} // namespace

void snug::buildRegisterTiles(ContractionTerms &terms,
                              const RegisterTile &shape) {
  KernelBuilder &builder = terms.kernel.builder;
  int64_t downSize = shape.getDown(terms).size,
          acrossSize = shape.getAcross(terms).size;
  // Neighbouring workgroups share the side across, whose loads cost most.
  SmallVector<int64_t> grid = {
      terms.batchCount,
      llvm::divideCeilSigned(acrossSize, shape.across * shape.lanesAcross),
      llvm::divideCeilSigned(downSize, shape.down * shape.lanesDown)};
  int64_t lanes = shape.lanesDown * shape.lanesAcross;
  builder.launch(
      llvm::product_of(grid), lanes * shape.teamSize,
      [&](const IndexExpr &workgroup, const IndexExpr &invocation) {
        Index place = builder.bindEach(workgroup, grid);
        Team team(builder, invocation, lanes, shape.teamSize,
                  Team::Neighbours::Teams);
        Index lane =
            builder.bindEach(team.number, {shape.lanesDown, shape.lanesAcross});
        TileSums tile{
            terms, shape, place[0],
            Tile(place[2] * shape.lanesDown + lane[0], shape.down, downSize),
            Tile(place[1] * shape.lanesAcross + lane[1], shape.across,
                 acrossSize)};
        Values sums = tile.addAll(team);
        builder.when(builder.isLess(team.member, 1), [&] { tile.store(sums); });
      });
}
