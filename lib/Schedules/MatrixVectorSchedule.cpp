//===- MatrixVectorSchedule.cpp - A matrix by up to three vectors ---------===//
// Each element of the matrix is used once, so there is nothing to stage, and
// reading it is the whole cost. Neighbouring invocations load neighbouring
// vectors of it, whichever way it lies in memory. A team shares each sum, to
// have enough loads in flight, and joins its parts through shared memory. Work
// past an end is clamped and dropped, so all invocations reach all barriers.
//===----------------------------------------------------------------------===//

#include "Kernel/ContractionTerms.h"
#include "Kernel/Team.h"

#include <numeric>

using namespace mlir;
using namespace snug;

/// One for each multiprocessor of a large GPU.
constexpr int64_t enoughWorkgroups = 128;
/// The fewest invocations that share a long sum.
constexpr int64_t minMatrixVectorTeam = 16;

namespace {

/// A workgroup is `lanes` teams, each with its own outputs.
struct MatrixVectorShape {
  MatrixVectorShape(const ContractionSpace &space, Block &body)
      : hasMatrixRows(space.contraction.rows.size >
                      space.contraction.columns.size),
        matrix(hasMatrixRows ? space.contraction.rows
                             : space.contraction.columns),
        vectors(hasMatrixRows ? space.contraction.columns
                              : space.contraction.rows),
        runsAlongSteps(space.areAdjacent(matrix, /*inSteps=*/true)),
        outputRun(std::gcd(matrix.size,
                           runsAlongSteps ? countElementsInWord(body) : 4)),
        stepRun(chooseStepRun(space)), outputRuns(matrix.size / outputRun),
        stepRuns(space.stepCount / stepRun) {}

  /// A vector's worth, or a word's if the vector runs along the outputs.
  int64_t chooseStepRun(const ContractionSpace &space) const {
    int64_t inWord = std::max<int64_t>(space.countStepsInWord(matrix), 1);
    return runsAlongSteps && space.stepCount % (4 * inWord) == 0 ? 4 * inWord
                                                                 : inWord;
  }

  bool hasMatrixRows;
  const Contraction::Side &matrix, &vectors;
  bool runsAlongSteps;
  /// The neighbours that one invocation loads together, and how many such runs
  /// there are.
  int64_t outputRun, stepRun, outputRuns, stepRuns;
  int64_t lanes = 1, team = 1;
};

} // namespace

static void buildMatrixVector(ContractionTerms &terms,
                              const MatrixVectorShape &shape) {
  KernelBuilder &builder = terms.kernel.builder;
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
      IndexExpr firstStep = own.min(shape.stepRuns - 1) * shape.stepRun;
      for (auto [number, sum] : llvm::enumerate(sums)) {
        Values left, right;
        for (int64_t k = 0; k < shape.stepRun; ++k) {
          left.push_back(terms.readFactor(shape.vectors, place[0],
                                          number / shape.outputRun,
                                          firstStep + k));
          right.push_back(terms.readFactor(shape.matrix, place[0],
                                           first + number % shape.outputRun,
                                           firstStep + k));
        }
        sum = builder.select(
            counts, terms.addProducts(shape.vectors, left, right, sum), sum);
      }
      return sums;
    };
    Values sums = builder.loop(llvm::divideCeil(shape.stepRuns, shape.team),
                               std::max<int64_t>(4 / shape.stepRun, 1),
                               Values(shape.vectors.size * shape.outputRun,
                                      builder.getZero(terms.type)),
                               addTurn);
    sums = team.join(terms.getAdditionName(), sums);

    Value isFirstMember = builder.isLess(team.member, 1);
    builder.when(
        builder.both(isFirstMember, builder.isLess(run, shape.outputRuns)),
        [&] {
          for (auto [number, sum] : llvm::enumerate(sums)) {
            IndexExpr row = number / shape.outputRun;
            IndexExpr column = first + number % shape.outputRun;
            if (shape.hasMatrixRows)
              std::swap(row, column);
            terms.store(place[0], row, column, sum);
          }
        });
  };
  builder.launch(llvm::product_of(grid), shape.lanes * shape.team,
                 buildWorkgroup);
}

namespace {
struct MatrixVectorRules : ScheduleRules {
  Fit rate(linalg::GenericOp op, const Target &target) const override {
    std::optional<Contraction> sum = matchForTiles(op, target);
    return sum && isNarrow(*sum, target) && !hasWindow(*sum) ? Fit::Special
                                                             : Fit::None;
  }

  FusionRules getFusionRules() const override { return {.isTiled = true}; }

  bool suits(Block &body, const Target &target) const override {
    SmallVector<linalg::GenericOp> reductions = getReductions(body);
    return reductions.size() == 1 &&
           rate(reductions.front(), target) != Fit::None &&
           followsLastReduction(body);
  }

  int64_t getMaxReductionLength(const Target &) const override {
    return maxSerialIterations * minMatrixVectorTeam;
  }

  SmallVector<ConfigCandidate>
  listConfigs(KernelOp kernel, const Target &target) const override {
    ContractionSpace space(kernel.getBody().front(), target);
    MatrixVectorShape shape(space, kernel.getBody().front());
    int64_t invocations =
        llvm::bit_floor(std::min(target.maxInvocations, 256U));
    int64_t lanes = std::min<int64_t>(8, invocations / minMatrixVectorTeam);
    while (lanes > 2 &&
           space.batchCount * shape.outputRuns < lanes * enoughWorkgroups)
      lanes /= 2;
    int64_t team = std::min<int64_t>(
        llvm::PowerOf2Ceil(llvm::divideCeil(shape.stepRuns, 4)),
        invocations / lanes);
    SmallVector<ConfigCandidate> candidates;
    for (int64_t size : {team, team * 2, team / 2, team / 8})
      for (int64_t most : {invocations, invocations / 4})
        if (size != 0 && size <= most &&
            (size >= team || space.stepCount <= size * maxSerialIterations))
          addInOrder(candidates,
                     {{"team_size", size},
                      {"teams", std::min(most / size, shape.outputRuns)}});
    return candidates;
  }

  void build(KernelContext &kernel, ConfigReader &config) const override {
    ContractionTerms terms(kernel);
    MatrixVectorShape shape(terms, kernel.body);
    int64_t most = kernel.builder.getTarget().maxInvocations;
    shape.team = config.read("team_size", {.most = most, .isPowerOfTwo = true});
    shape.lanes = config.read("teams", {most / shape.team});
    buildMatrixVector(terms, shape);
  }
};
} // namespace

const ScheduleRules &snug::getMatrixVectorRules() {
  static const MatrixVectorRules rules;
  return rules;
}
