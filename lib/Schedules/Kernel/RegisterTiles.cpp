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

  /// One of `count` tiles that take turns along a block of the side.
  static Tile interleave(const IndexExpr &block, const IndexExpr &number,
                         int64_t count, int64_t size, int64_t sideSize) {
    Tile tile(block, size * count, sideSize);
    tile.size = size;
    tile.run = 1;
    tile.stride = count;
    tile.start = tile.start + number;
    return tile;
  }

  IndexExpr getPosition(int64_t i) const { return start + i * stride; }

  int64_t size, stride = 1;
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
        sum = terms.addProducts(side, common,
                                readSteps(shape.getAcross(terms),
                                          across.getPosition(j), first, count),
                                sum);
      }
    }
    return sums;
  }

  Values addSteps(const IndexExpr &first, int64_t count, Values sums) {
    if (shape.scalesSums(terms))
      return addCodes(first, count, std::move(sums));
    if (!shape.isInterleaved)
      return addRows(first, count, std::move(sums));
    int64_t held = shape.countHeldSteps(terms);
    for (int64_t k = 0; k < count; k += held)
      sums = addFactors(first + k, std::min(held, count - k), std::move(sums));
    return sums;
  }

  /// All sums stay in registers, and so do the `count` steps across. Each
  /// element of the side down is used up at once, by all windows that have it.
  Values addFactors(const IndexExpr &first, int64_t count, Values sums) {
    const Contraction::Side &side = shape.getDown(terms);
    Values own = readAcross(first, count);
    llvm::MapVector<Index, SmallVector<std::pair<int64_t, int64_t>>,
                    std::map<Index, unsigned>>
        uses;
    for (int64_t i = 0; i < down.size; ++i)
      for (int64_t k = 0; k < count; ++k)
        uses[terms.getElement(side, i, k)].emplace_back(i, k);
    for (const auto &places : llvm::make_second_range(uses))
      for (auto [i, k] : places)
        addRow(i, terms.readFactor(side, batch, down.start + i, first + k),
               ArrayRef(own).slice(k * across.size, across.size), sums);
    return sums;
  }

  Values readAcross(const IndexExpr &first, int64_t count) {
    Values own;
    for (int64_t k = 0; k < count; ++k)
      for (int64_t j = 0; j < across.size; ++j)
        own.push_back(terms.readFactor(shape.getAcross(terms), batch,
                                       across.getPosition(j), first + k));
    return own;
  }

  void addRow(int64_t i, Value common, ArrayRef<Value> own, Values &sums) {
    for (auto [j, factor] : llvm::enumerate(own)) {
      Value &sum = sums[i * across.size + j];
      sum = terms.multiplyAdd(shape.getDown(terms), common, factor, sum);
    }
  }

  /// Row by row, so that each sum is in a register for all `count` steps.
  Values addRows(const IndexExpr &first, int64_t count, Values sums) {
    Values own = readAcross(first, count);
    for (int64_t i = 0; i < down.size; ++i)
      for (int64_t k = 0; k < count; ++k)
        addRow(i,
               terms.readFactor(shape.getDown(terms), batch, down.start + i,
                                first + k),
               ArrayRef(own).slice(k * across.size, across.size), sums);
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
          builder.isLess(across.ownStart, across.getPosition(firstJ) + 1);
      builder.when(builder.both(ownsRows, ownsColumns), [&] {
        for (int64_t i = 0; i < int64_t(sums.size()) / across.size; ++i) {
          for (int64_t j = firstJ; j < firstJ + across.run; ++j) {
            IndexExpr row = first + i, column = across.getPosition(j);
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
  if (builder.getTarget().tiling != Tiling::Cpu)
    builder.forbidUnrolling();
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
            shape.isInterleaved
                ? Tile::interleave(place[1], lane[1], shape.lanesAcross,
                                   shape.across, acrossSize)
                : Tile(place[1] * shape.lanesAcross + lane[1], shape.across,
                       acrossSize)};
        Values sums = tile.addAll(team);
        builder.when(builder.isLess(team.member, 1), [&] { tile.store(sums); });
      });
}
