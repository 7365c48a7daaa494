//===- MatrixVectorSchedule.cpp - A matrix by up to three vectors ---------===//
// Each element of the matrix is used once, so there is nothing to stage, and
// reading it is the whole cost. Neighbouring invocations load neighbouring
// vectors of it, whichever way it lies in memory. A team shares each sum, to
// have enough loads in flight, and joins its parts through shared memory. Work
// past an end is clamped and dropped, so all invocations reach all barriers.
//===----------------------------------------------------------------------===//

#include "Schedules.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace snug;

/// One for each multiprocessor of a large GPU.
constexpr int64_t enoughWorkgroups = 128;

namespace {

/// A workgroup is `lanes` teams, each with its own outputs.
struct Shape {
  Shape(const ContractionTerms &terms, const Contraction::Side &matrix)
      : runsAlongSteps(terms.areAdjacent(matrix, /*inSteps=*/true)),
        outputRun(!runsAlongSteps && matrix.size % 4 == 0 ? 4 : 1),
        stepRun(runsAlongSteps && terms.stepCount % 4 == 0 ? 4 : 1),
        outputRuns(matrix.size / outputRun),
        stepRuns(terms.stepCount / stepRun) {
    int64_t invocations = llvm::bit_floor(
        std::min(terms.kernel.builder.getTarget().maxInvocations, 256U));
    lanes = std::min<int64_t>(8, invocations / minMatrixVectorTeam);
    while (lanes > 2 &&
           terms.batchCount * outputRuns < lanes * enoughWorkgroups)
      lanes /= 2;
    team = std::min<int64_t>(llvm::PowerOf2Ceil(llvm::divideCeil(stepRuns, 4)),
                             invocations / lanes);
    lanes = std::min(invocations / team, outputRuns);
  }

  bool runsAlongSteps;
  /// The neighbours that one invocation loads together, and how many such runs
  /// there are.
  int64_t outputRun, stepRun, outputRuns, stepRuns;
  int64_t lanes, team;
};

} // namespace

/// Leaves the sums of each team with its first member.
static void joinTeam(ContractionTerms &terms, const Shape &shape,
                     const IndexExpr &lane, const IndexExpr &member,
                     Values &sums) {
  KernelBuilder &builder = terms.kernel.builder;
  int64_t invocations = shape.lanes * shape.team;
  Value shared = builder.allocateShared(invocations * sums.size(), terms.type);
  auto slot = [&](size_t sum, const IndexExpr &owner) {
    return builder.emit(owner * shape.lanes + lane + sum * invocations);
  };
  auto load = [&](size_t sum, const IndexExpr &owner) -> Value {
    return memref::LoadOp::create(builder, shared, slot(sum, owner));
  };
  for (auto [sum, value] : llvm::enumerate(sums))
    memref::StoreOp::create(builder, value, shared, slot(sum, member));
  builder.barrier();
  for (int64_t half = shape.team / 2; half > 0; half /= 2) {
    builder.when(builder.isLess(member, half), [&] {
      for (size_t sum = 0; sum < sums.size(); ++sum) {
        Value own = load(sum, member);
        Value joined = terms.add(own, load(sum, member + half));
        memref::StoreOp::create(builder, joined, shared, slot(sum, member));
      }
    });
    builder.barrier();
  }
  for (auto [sum, value] : llvm::enumerate(sums))
    value = load(sum, 0);
}

void snug::buildMatrixVector(ContractionTerms &terms) {
  KernelBuilder &builder = terms.kernel.builder;
  const Contraction &contraction = terms.contraction;
  bool hasMatrixRows = contraction.rows.size > contraction.columns.size;
  const auto &matrix = hasMatrixRows ? contraction.rows : contraction.columns;
  const auto &vectors = hasMatrixRows ? contraction.columns : contraction.rows;
  Shape shape(terms, matrix);
  SmallVector<int64_t> grid = {
      terms.batchCount, llvm::divideCeilSigned(shape.outputRuns, shape.lanes)};

  auto buildWorkgroup = [&](const IndexExpr &workgroup,
                            const IndexExpr &invocation) {
    Index place = builder.bindEach(workgroup, grid);
    Index role = shape.runsAlongSteps
                     ? builder.bindEach(invocation, {shape.lanes, shape.team})
                     : builder.bindEach(invocation, {shape.team, shape.lanes});
    const IndexExpr &lane = role[!shape.runsAlongSteps];
    const IndexExpr &member = role[shape.runsAlongSteps];
    IndexExpr run = place[1] * shape.lanes + lane;
    IndexExpr first = run.min(shape.outputRuns - 1) * shape.outputRun;

    auto addTurn = [&](const IndexExpr &turn, Values sums) {
      IndexExpr own = turn * shape.team + member;
      Value counts = builder.isLess(own, shape.stepRuns);
      for (int64_t k = 0; k < shape.stepRun; ++k) {
        IndexExpr step = own.min(shape.stepRuns - 1) * shape.stepRun + k;
        for (auto [number, sum] : llvm::enumerate(sums)) {
          Value left = terms.readFactor(vectors, place[0],
                                        number / shape.outputRun, step);
          Value right = terms.readFactor(
              matrix, place[0], first + number % shape.outputRun, step);
          sum =
              builder.select(counts, terms.multiplyAdd(left, right, sum), sum);
        }
      }
      return sums;
    };
    Values sums = builder.loop(
        llvm::divideCeil(shape.stepRuns, shape.team), 4 / shape.stepRun,
        Values(vectors.size * shape.outputRun, builder.getZero(terms.type)),
        addTurn);
    if (shape.team > 1)
      joinTeam(terms, shape, lane, member, sums);

    Value isFirstMember = builder.isLess(member, 1);
    builder.when(
        builder.both(isFirstMember, builder.isLess(run, shape.outputRuns)),
        [&] {
          for (auto [number, sum] : llvm::enumerate(sums)) {
            IndexExpr row = number / shape.outputRun;
            IndexExpr column = first + number % shape.outputRun;
            if (hasMatrixRows)
              std::swap(row, column);
            terms.store(place[0], row, column, sum);
          }
        });
  };
  builder.launch(llvm::product_of(grid), shape.lanes * shape.team,
                 buildWorkgroup);
}
