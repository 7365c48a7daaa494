//===- RowSchedule.cpp - Reductions by a team for each row ----------------===//
// A team's members take turns along the row, a wide load at a time, and join
// their partial results. Members past the end of a row, and teams past the last
// row, repeat valid work and drop it, so every invocation reaches every
// barrier.
//===----------------------------------------------------------------------===//

#include "Kernel/KernelContext.h"
#include "Kernel/Team.h"

#include <numeric>

using namespace mlir;
using namespace snug;

/// Enough invocations to occupy a large GPU.
constexpr int64_t enoughGpuInvocations = 1 << 16;
/// The lanes of a few of lavapipe's threads.
constexpr int64_t enoughCpuInvocations = 32;
/// Longer sums by one invocation lose accuracy.
constexpr int64_t maxTermsPerMember = 4096;

/// Below this, sharing one row among invocations gains nothing.
constexpr int64_t minSharedRowLength = 32;

static int64_t chooseTeamSize(int64_t rowCount, int64_t length,
                              const Target &target) {
  int64_t enough = target.tiling == Tiling::Cpu ? enoughCpuInvocations
                                                : enoughGpuInvocations;
  int64_t wanted = std::max<int64_t>(
      std::min<int64_t>(llvm::divideCeil(enough, rowCount), length / 8),
      llvm::divideCeil(length, maxTermsPerMember));
  return std::min<int64_t>(llvm::PowerOf2Ceil(wanted), getMaxTeamSize(target));
}

namespace {
struct RowWork {
  KernelContext &kernel;
  const RowMap &rows;
  Team &team;
  IndexExpr row;

  int64_t getWidth(int64_t length) const {
    int64_t run = getRunLength(kernel.builder.getTarget());
    return std::gcd(length, run);
  }

  /// Threads `state` through this member's runs of neighbours on [0, length).
  /// `visit` gets a run's start, and whether the run counts.
  Values forEachRun(int64_t length, const Values &state,
                    function_ref<Values(IndexExpr, Value, Values)> visit) {
    int64_t width = getWidth(length), runs = length / width;
    return kernel.builder.loop(
        llvm::divideCeil(runs, team.size), 1, state,
        [&](const IndexExpr &turn, const Values &carried) {
          IndexExpr run = turn * team.size + team.member;
          return visit(run.min(runs - 1) * width,
                       kernel.builder.isLess(run, runs), carried);
        });
  }

  Value combine(const Accumulation &accumulation, Value left, Value right) {
    Operation *clone = kernel.builder.clone(*accumulation.combiner);
    clone->setOperands({left, right});
    return clone->getResult(0);
  }

  void reduce(linalg::GenericOp op) {
    Accumulation accumulation = *Accumulation::match(op);
    LoopNest nest(op->getOpResult(0));
    Index loops = nest.getLoops(rows.getIndex(op.getResult(0), row));
    // Ahead of the barriers, after which a member may overwrite it.
    Value initial = kernel.reader.readInitial(op, 0, loops);
    int64_t length = nest.countIterations(nest.serial);
    Values lanes =
        forEachRun(length,
                   Values(getWidth(length),
                          kernel.builder.getConstant(accumulation.neutral)),
                   [&](const IndexExpr &start, Value counts, Values running) {
                     for (auto [lane, value] : llvm::enumerate(running)) {
                       nest.setLoops(loops, nest.serial, start + lane);
                       Value term =
                           kernel.reader.evaluate(op, accumulation.term, loops);
                       value = kernel.builder.select(
                           counts, combine(accumulation, value, term), value);
                     }
                     return running;
                   });
    Value total = lanes.front();
    for (Value lane : llvm::drop_begin(lanes))
      total = combine(accumulation, total, lane);
    total =
        team.join(accumulation.combiner->getName().getStringRef(), {total})[0];
    kernel.reader.provide(op.getResult(0),
                          combine(accumulation, initial, total));
  }

  void storeRow(unsigned position) {
    Value result = kernel.results[position];
    int64_t length = rows.getColumnCount(result);
    forEachRun(length, {},
               [&](const IndexExpr &start, Value counts, const Values &) {
                 kernel.builder.when(counts, [&] {
                   for (int64_t lane = 0; lane < getWidth(length); ++lane)
                     kernel.storeResult(
                         position, rows.getIndex(result, row, start + lane));
                 });
                 return Values();
               });
  }
};
} // namespace

namespace {
struct RowRules : ScheduleRules {
  Fit rate(linalg::GenericOp op, const Target &target) const override {
    return Accumulation::match(op) ? Fit::General : Fit::None;
  }

  FusionRules getFusionRules() const override {
    return {.maxReductions = maxSharedReductions,
            .storesRows = true,
            .minLoneLength = minSharedRowLength};
  }

  bool suits(Block &body, const Target &target) const override {
    return findSharedRows(body) &&
           llvm::all_of(getReductions(body), Accumulation::match);
  }

  int64_t getMaxReductionLength(const Target &target) const override {
    return maxSerialIterations / 2 * getMaxTeamSize(target);
  }

  std::optional<RowMap> findSharedRows(Block &body) const override {
    return RowMap::ofBody(body, getReductions(body));
  }

  SmallVector<ConfigCandidate>
  listConfigs(KernelOp kernel, const Target &target) const override {
    Block &body = kernel.getBody().front();
    int64_t longest = 0;
    for (linalg::GenericOp op : getReductions(body)) {
      LoopNest nest(op->getOpResult(0));
      longest = std::max(longest, nest.countIterations(nest.serial));
    }
    int64_t rowCount = findSharedRows(body)->getRowCount();
    int64_t teamSize = chooseTeamSize(rowCount, longest, target);
    SmallVector<ConfigCandidate> candidates;
    for (int64_t size : {teamSize, teamSize * 4, teamSize / 4, int64_t(8)}) {
      if (size != teamSize &&
          (size > getMaxTeamSize(target) || size * maxTermsPerMember < longest))
        continue;
      // Subgroup operations need a team to have its workgroup to itself.
      int64_t teams = std::clamp<int64_t>(
          std::min<int64_t>(64, getMaxTeamSize(target)) / size, 1,
          fillsSubgroup(size, target) ? 1 : rowCount);
      addInOrder(candidates, {{"team_size", size}, {"teams", teams}});
    }
    return candidates;
  }

  void build(KernelContext &kernel, ConfigReader &config) const override {
    KernelBuilder &builder = kernel.builder;
    int64_t most = builder.getTarget().maxInvocations;
    int64_t teamSize =
        config.read("team_size", {.most = most, .isPowerOfTwo = true});
    int64_t teams = config.read("teams", {most / teamSize});
    RowMap rows = *findSharedRows(kernel.body);
    int64_t rowCount = rows.getRowCount();
    // In place, a member overwrites what the others have read.
    ArrayRef<int32_t> bindings = kernel.op.getBindings();
    size_t inputs = kernel.body.getNumArguments();
    if (llvm::any_of(bindings.drop_front(inputs), [&](int32_t binding) {
          return llvm::is_contained(bindings.take_front(inputs), binding);
        }))
      builder.orderBuffers();
    builder.launch(
        llvm::divideCeil(rowCount, teams), teams * teamSize,
        [&](const IndexExpr &workgroup, const IndexExpr &invocation) {
          Team team(builder, invocation, teams, teamSize,
                    Team::Neighbours::Members);
          IndexExpr row = workgroup * teams + team.number;
          RowWork work{
              kernel, rows, team,
              builder.bind(builder.emit(row.min(rowCount - 1)), rowCount)};
          for (linalg::GenericOp op : getReductions(kernel.body))
            work.reduce(op);
          builder.when(builder.isLess(row, rowCount), [&] {
            for (unsigned position : llvm::seq(kernel.results.size()))
              work.storeRow(position);
          });
        });
  }
};
} // namespace

const ScheduleRules &snug::getRowRules() {
  static const RowRules rules;
  return rules;
}
