//===- MatrixVectorSchedule.cpp - A matrix by up to three vectors ---------===//
// Each element of the matrix is used once, so there is nothing to stage, and
// reading it is the whole cost. Neighbouring invocations load neighbouring
// vectors of it, whichever way it lies in memory. A team shares each sum, to
// have enough loads in flight, and joins its parts through shared memory. Work
// past an end is clamped and dropped, so all invocations reach all barriers.
//===----------------------------------------------------------------------===//

#include "Kernel/Team.h"
#include "snug/Schedules/Schedules.h"

using namespace mlir;
using namespace snug;

/// One for each multiprocessor of a large GPU.
constexpr int64_t enoughWorkgroups = 128;

namespace {

/// A workgroup is `lanes` teams, each with its own outputs.
struct MatrixVectorShape {
  MatrixVectorShape(const ContractionTerms &terms,
                    const Contraction::Side &matrix)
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

void snug::buildMatrixVector(ContractionTerms &terms) {
  KernelBuilder &builder = terms.kernel.builder;
  const Contraction &contraction = terms.contraction;
  bool hasMatrixRows = contraction.rows.size > contraction.columns.size;
  const auto &matrix = hasMatrixRows ? contraction.rows : contraction.columns;
  const auto &vectors = hasMatrixRows ? contraction.columns : contraction.rows;
  MatrixVectorShape shape(terms, matrix);
  SmallVector<int64_t> grid = {
      terms.batchCount, llvm::divideCeilSigned(shape.outputRuns, shape.lanes)};

  auto buildWorkgroup = [&](const IndexExpr &workgroup,
                            const IndexExpr &invocation) {
    Index place = builder.bindEach(workgroup, grid);
    Team team(builder, invocation, shape.lanes, shape.team,
              shape.runsAlongSteps ? Team::Neighbours::Members
                                   : Team::Neighbours::Teams);
    IndexExpr run = place[1] * shape.lanes + team.number;
    IndexExpr first = run.min(shape.outputRuns - 1) * shape.outputRun;

    auto addTurn = [&](const IndexExpr &turn, Values sums) {
      IndexExpr own = turn * shape.team + team.member;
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
    sums = team.join(terms.getAdditionName(), sums);

    Value isFirstMember = builder.isLess(team.member, 1);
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
