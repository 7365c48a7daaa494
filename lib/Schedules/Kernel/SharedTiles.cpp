//===- SharedTiles.cpp - Contractions for a GPU ---------------------------===//
// A workgroup owns a square of the output. For each stretch of the reduction it
// stages both operands in shared memory, while it fetches the next stretch into
// registers. Each invocation sums 4x4 or 8x8 outputs. Positions past the end of
// a side are clamped for loading and skipped for storing, so all invocations
// reach all barriers; steps past the end of the reduction load zeros.
//===----------------------------------------------------------------------===//

#include "Tiles.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;
using namespace snug;

namespace {
/// One operand's tile, stored in the direction in which its memory runs, so
/// that both the fetch and the staging move four elements at a time.
class StagedSide {
public:
  StagedSide(ContractionTerms &terms, const Contraction::Side &side,
             const SharedTile &shape, IndexExpr batch, IndexExpr start,
             const IndexExpr &invocation)
      : terms(terms), builder(terms.kernel.builder), side(side), shape(shape),
        batch(std::move(batch)), start(std::move(start)),
        runsAlongSteps(terms.areAdjacent(side, /*inSteps=*/true)) {
    shared = builder.allocateShared(
        shape.size * (runsAlongSteps ? shape.getPaddedDepth() : shape.depth) /
            4,
        VectorType::get(4, terms.type));
    int64_t runLength = runsAlongSteps ? shape.depth : shape.size;
    for (int64_t first = 0; first < shape.size * shape.depth / 4;
         first += shape.getInvocations()) {
      IndexExpr element = (invocation + first) * 4;
      IndexExpr outer = element.floorDiv(runLength),
                inner = element.mod(runLength);
      quads.push_back(runsAlongSteps ? Quad{outer, inner} : Quad{inner, outer});
    }
  }

  /// This invocation's vectors of the stretch from `firstStep`.
  Values fetch(const IndexExpr &firstStep) {
    Values vectors;
    for (const Quad &quad : quads) {
      Values elements;
      for (int64_t lane = 0; lane < 4; ++lane) {
        IndexExpr step = firstStep + quad.step + (runsAlongSteps ? lane : 0);
        IndexExpr position =
            start + quad.position + (runsAlongSteps ? 0 : lane);
        Value factor =
            terms.readFactor(side, batch, clampPosition(position, side.size),
                             clampPosition(step, terms.stepCount));
        elements.push_back(builder.select(builder.isLess(step, terms.stepCount),
                                          factor, builder.getZero(terms.type)));
      }
      vectors.push_back(vector::FromElementsOp::create(
          builder, VectorType::get(4, terms.type), elements));
    }
    return vectors;
  }

  void stage(ValueRange vectors) {
    for (auto [quad, vector] : llvm::zip_equal(quads, vectors))
      memref::StoreOp::create(
          builder, vector, shared,
          builder.emit(getSlot(quad.position, quad.step).floorDiv(4)));
    loaded.clear();
  }

  Value readStaged(const IndexExpr &position, int64_t step) {
    IndexExpr slot = getSlot(position, step);
    Value &vector = loaded[slot.floorDiv(4)];
    if (!vector)
      vector = memref::LoadOp::create(builder, shared,
                                      builder.emit(slot.floorDiv(4)));
    return vector::ExtractOp::create(builder, vector,
                                     slot.mod(4).getConstant());
  }

  /// Clamps whole runs where it can, to keep them vectors or words.
  static IndexExpr clampPosition(const IndexExpr &position, int64_t extent) {
    int64_t run = std::gcd(extent, 4);
    if (!position.mod(run).isConstant())
      return position.min(extent - 1);
    return position.floorDiv(run).min(extent / run - 1) * run +
           position.mod(run);
  }

private:
  /// Where a vector starts in the tile.
  struct Quad {
    IndexExpr position, step;
  };

  IndexExpr getSlot(const IndexExpr &position, const IndexExpr &step) const {
    return runsAlongSteps ? position * shape.getPaddedDepth() + step
                          : step * shape.size + position;
  }

  ContractionTerms &terms;
  KernelBuilder &builder;
  const Contraction::Side &side;
  const SharedTile &shape;
  IndexExpr batch, start;
  bool runsAlongSteps;
  Value shared;
  SmallVector<Quad> quads;
  std::map<IndexExpr, Value> loaded;
};
} // namespace

static void addProducts(ContractionTerms &terms, const SharedTile &shape,
                        StagedSide &rows, StagedSide &columns,
                        const Index &owner, MutableArrayRef<Value> sums) {
  for (int64_t step = 0; step < std::min(shape.depth, terms.stepCount);
       ++step) {
    Values across;
    for (int64_t j = 0; j < shape.ownSize; ++j)
      across.push_back(
          columns.readStaged(shape.getOwnPosition(owner[1], j), step));
    for (int64_t i = 0; i < shape.ownSize; ++i) {
      Value down = rows.readStaged(shape.getOwnPosition(owner[0], i), step);
      for (int64_t j = 0; j < shape.ownSize; ++j) {
        Value &sum = sums[i * shape.ownSize + j];
        sum = terms.multiplyAdd(terms.contraction.rows, down, across[j], sum);
      }
    }
  }
}

static void storeSums(ContractionTerms &terms, const SharedTile &shape,
                      const Index &place, const Index &owner,
                      ArrayRef<Value> sums) {
  KernelBuilder &builder = terms.kernel.builder;
  int64_t rowCount = terms.contraction.rows.size,
          columnCount = terms.contraction.columns.size;
  int64_t run = std::gcd(columnCount, 4);
  for (int64_t i = 0; i < shape.ownSize; ++i) {
    IndexExpr row = place[1] * shape.size + shape.getOwnPosition(owner[0], i);
    for (int64_t first = 0; first < shape.ownSize; first += run) {
      IndexExpr column =
          place[2] * shape.size + shape.getOwnPosition(owner[1], first);
      Value hasRow = builder.isLess(row, rowCount);
      builder.when(
          builder.both(hasRow, builder.isLess(column, columnCount)), [&] {
            for (int64_t j = 0; j < run; ++j)
              terms.store(place[0], row.min(rowCount - 1),
                          StagedSide::clampPosition(column + j, columnCount),
                          sums[i * shape.ownSize + first + j]);
          });
    }
  }
}

void snug::buildSharedTiles(ContractionTerms &terms, const SharedTile &shape) {
  KernelBuilder &builder = terms.kernel.builder;
  SmallVector<int64_t> grid = {
      terms.batchCount,
      llvm::divideCeilSigned(terms.contraction.rows.size, shape.size),
      llvm::divideCeilSigned(terms.contraction.columns.size, shape.size)};
  int64_t stretches = llvm::divideCeil(terms.stepCount, shape.depth);
  int64_t sumCount = shape.ownSize * shape.ownSize;

  auto buildWorkgroup = [&](const IndexExpr &workgroup,
                            const IndexExpr &invocation) {
    Index place = builder.bindEach(workgroup, grid);
    Index owner = builder.bindEach(invocation, {shape.getInvocationsAcross(),
                                                shape.getInvocationsAcross()});
    StagedSide rows(terms, terms.contraction.rows, shape, place[0],
                    place[1] * shape.size, invocation);
    StagedSide columns(terms, terms.contraction.columns, shape, place[0],
                       place[2] * shape.size, invocation);
    auto appendFetch = [&](Values &state, const IndexExpr &stretch) {
      llvm::append_range(state, rows.fetch(stretch * shape.depth));
      llvm::append_range(state, columns.fetch(stretch * shape.depth));
    };

    // The sums, then the fetched vectors of each side.
    Values state(sumCount, builder.getZero(terms.type));
    appendFetch(state, 0);
    state = builder.loop(
        stretches, 1, state, [&](const IndexExpr &stretch, Values carried) {
          ArrayRef<Value> fetched = ArrayRef(carried).drop_front(sumCount);
          rows.stage(fetched.take_front(fetched.size() / 2));
          columns.stage(fetched.take_back(fetched.size() / 2));
          builder.barrier();
          carried.truncate(sumCount);
          appendFetch(carried, (stretch + 1).min(stretches - 1));
          addProducts(terms, shape, rows, columns, owner, carried);
          builder.barrier();
          return carried;
        });
    storeSums(terms, shape, place, owner, state);
  };
  builder.launch(llvm::product_of(grid), shape.getInvocations(),
                 buildWorkgroup);
}
