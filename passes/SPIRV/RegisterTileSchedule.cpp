//===- RegisterTileSchedule.cpp - Contractions for a CPU device -----------===//
// Lavapipe runs eight invocations as the lanes of a vector, and loads lane by
// lane unless it sees that the address is the same for all. So a workgroup's
// invocations share a tile of the `uniform` side, whose addresses depend on the
// workgroup alone, and each takes a few elements of the `varying` side.
//===----------------------------------------------------------------------===//

#include "Schedules.h"

#include <numeric>

using namespace mlir;
using namespace snug;

/// Larger tiles measured no faster, and take longer for the driver to compile.
constexpr int64_t maxUniformSize = 16, maxVaryingSize = 4;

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

struct TileShape {
  bool rowsAreUniform;
  int64_t uniformSize, varyingSize;
};
} // namespace

/// The steps of one trip: a row of a convolution's window, whose loads
/// neighbouring outputs share, or else one vector's worth.
static int64_t chooseUnroll(const LoopNest &nest) {
  int64_t innermost = nest.extents[nest.serial.back()];
  return innermost < 8 ? innermost : 4;
}

/// The work of one step over all tiles, in multiply-adds. The weights of the
/// loads are rough: a load of each lane's own costs several uniform ones.
static int64_t estimateCost(const ContractionTerms &terms,
                            const TileShape &shape, int64_t lanes) {
  const Contraction &contraction = terms.contraction;
  const auto &uniform =
      shape.rowsAreUniform ? contraction.rows : contraction.columns;
  const auto &varying =
      shape.rowsAreUniform ? contraction.columns : contraction.rows;
  // A tile that starts anywhere in a row of an image needs an address for each
  // of its elements.
  int64_t rowLength = uniform.loops.empty()
                          ? 1
                          : contraction.nest.extents[uniform.loops.back()];
  bool followsRows = uniform.loops.size() < 2 ||
                     rowLength % shape.uniformSize == 0 ||
                     shape.uniformSize % rowLength == 0;
  int64_t uniformLoad = followsRows ? 2 : 4;
  int64_t varyingLoad = terms.areAdjacent(varying, /*inSteps=*/false) ? 12 : 20;
  return llvm::divideCeil(uniform.size, shape.uniformSize) *
         llvm::divideCeil(varying.size, shape.varyingSize * lanes) *
         (shape.uniformSize * (shape.varyingSize + uniformLoad) +
          shape.varyingSize * varyingLoad);
}

static TileShape chooseShape(const ContractionTerms &terms, int64_t lanes) {
  int64_t rows = terms.contraction.rows.size,
          columns = terms.contraction.columns.size;
  SmallVector<TileShape> shapes;
  for (bool rowsAreUniform : {true, false})
    for (int64_t size =
             std::min(rowsAreUniform ? rows : columns, maxUniformSize);
         size > 0; --size)
      shapes.push_back(
          {rowsAreUniform, size,
           std::min(rowsAreUniform ? columns : rows, maxVaryingSize)});
  return *llvm::min_element(
      shapes, [&](const TileShape &a, const TileShape &b) {
        return estimateCost(terms, a, lanes) < estimateCost(terms, b, lanes);
      });
}

void snug::buildRegisterTiles(ContractionTerms &terms) {
  KernelBuilder &builder = terms.kernel.builder;
  const Contraction &contraction = terms.contraction;
  const Target &target = builder.getTarget();
  int64_t lanes = std::min(target.subgroupSize ? target.subgroupSize : 8,
                           target.maxInvocations);
  TileShape shape = chooseShape(terms, lanes);
  const auto &uniform =
      shape.rowsAreUniform ? contraction.rows : contraction.columns;
  const auto &varying =
      shape.rowsAreUniform ? contraction.columns : contraction.rows;
  int64_t varyingTiles = llvm::divideCeil(varying.size, shape.varyingSize);
  lanes = std::min(lanes, varyingTiles);
  // Neighbouring workgroups share the varying side, whose loads cost most.
  SmallVector<int64_t> grid = {
      terms.batchCount, llvm::divideCeilSigned(varyingTiles, lanes),
      llvm::divideCeilSigned(uniform.size, shape.uniformSize)};

  builder.launch(
      llvm::product_of(grid), lanes,
      [&](const IndexExpr &workgroup, const IndexExpr &lane) {
        Index place = builder.bindEach(workgroup, grid);
        IndexExpr batch = place[0];
        Tile across(place[1] * lanes + lane, shape.varyingSize, varying.size);
        Tile down(place[2], shape.uniformSize, uniform.size);

        Values sums = builder.loop(
            terms.stepCount, chooseUnroll(contraction.nest),
            Values(down.size * across.size, builder.getZero(terms.type)),
            [&](const IndexExpr &step, Values running) {
              Values own;
              for (int64_t j = 0; j < across.size; ++j)
                own.push_back(
                    terms.readFactor(varying, batch, across.start + j, step));
              for (int64_t i = 0; i < down.size; ++i) {
                Value common =
                    terms.readFactor(uniform, batch, down.start + i, step);
                for (int64_t j = 0; j < across.size; ++j) {
                  Value &sum = running[i * across.size + j];
                  sum = terms.multiplyAdd(common, own[j], sum);
                }
              }
              return running;
            });

        auto forEachOwnRun = [&](const Tile &tile,
                                 function_ref<void(int64_t)> visit) {
          for (int64_t first = 0; first < tile.size; first += tile.run)
            builder.when(builder.isLess(tile.ownStart, tile.start + first + 1),
                         [&] { visit(first); });
        };
        forEachOwnRun(across, [&](int64_t firstJ) {
          forEachOwnRun(down, [&](int64_t firstI) {
            for (int64_t i = firstI; i < firstI + down.run; ++i) {
              for (int64_t j = firstJ; j < firstJ + across.run; ++j) {
                IndexExpr row = down.start + i, column = across.start + j;
                if (!shape.rowsAreUniform)
                  std::swap(row, column);
                terms.store(batch, row, column, sums[i * across.size + j]);
              }
            }
          });
        });
      });
}
