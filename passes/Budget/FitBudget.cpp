//===- FitBudget.cpp - Find a fast program that fits a size ---------------===//
// Each attempt changes a clone until a quick model of its memory is within a
// limit, then plans it for real. If staging, rounding or packing took more than
// the model foresaw, it starts over with a tighter limit.
// Invariant: the smallest program does not depend on the budget, and is used
// when nothing else fits. So the size that a refusal names always works.
//===----------------------------------------------------------------------===//

#include "BudgetReport.h"

#include "snug/Analysis/DeviceBytes.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Passes/Budget.h"
#include "snug/Passes/Stages.h"
#include "snug/Transforms/Rewrites.h"

namespace snug {
#define GEN_PASS_DEF_FITBUDGETPASS
#include "snug/Passes/Budget.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

constexpr unsigned maxTightenings = 6;
/// The search for the least size ends within this part of it.
constexpr int64_t leastSizePrecision = 16;

namespace {
struct Candidate {
  OwningOpRef<ModuleOp> module;
  unsigned lookahead = 0;
  std::vector<TakenStep> steps;
  /// What the model foresees: resident constants and the arena, and time.
  int64_t foreseenBytes = 0;
  double cost = 0;
  /// Set by `plan`.
  OwningOpRef<ModuleOp> planned;
  int64_t deviceBytes = INT64_MAX;
};

class Fitter {
public:
  Fitter(ModuleOp original, std::string planner,
         std::optional<unsigned> lookahead)
      : original(original), planner(std::move(planner)),
        fixedLookahead(lookahead) {}

  /// Fails if the program cannot be planned at all.
  LogicalResult start() {
    unchanged.module = original.clone();
    BudgetModel model(*unchanged.module, 0);
    unchanged.cost = model.estimateCost();
    if (failed(plan(unchanged)))
      return failure();
    for (auto state : original.getOps<StateOp>())
      stateBytes += int64_t(*getSizeBytes(state.getTensorType()));

    // Ordering again gives gathers their uploads of rows.
    allStreamed = original.clone();
    for (auto constant : allStreamed->getOps<ConstantOp>())
      attr::streamed.mark(constant);
    PassManager manager(original.getContext());
    buildOrderingStage(manager);
    return manager.run(*allStreamed);
  }

  /// The smallest program if none fits.
  Candidate fit(int64_t budgetBytes) {
    if (unchanged.deviceBytes <= budgetBytes)
      return std::move(unchanged);
    std::optional<Candidate> best = tighten(budgetBytes, std::nullopt);
    for (unsigned lookahead : {fixedLookahead.value_or(1), 0U}) {
      std::optional<Candidate> streamed = tighten(budgetBytes, lookahead);
      bool fits = streamed.has_value();
      if (fits && (!best || streamed->cost < best->cost))
        best = std::move(streamed);
      if (fits || best || fixedLookahead)
        break;
    }
    return best ? std::move(*best) : findSmallest();
  }

  double getUnchangedCost() const { return unchanged.cost; }

private:
  LogicalResult plan(Candidate &candidate) {
    Builder builder(original.getContext());
    attr::lookahead.set(*candidate.module,
                        builder.getI64IntegerAttr(candidate.lookahead));
    attr::budget.set(*candidate.module, builder.getArrayAttr({}));
    candidate.planned = candidate.module->clone();
    PassManager manager(original.getContext());
    manager.enableVerifier(false);
    buildPlanningStage(manager, planner);
    if (failed(manager.run(*candidate.planned)))
      return failure();
    FailureOr<uint64_t> deviceBytes = computeDeviceBytes(*candidate.planned);
    if (succeeded(deviceBytes))
      candidate.deviceBytes = int64_t(*deviceBytes);
    return deviceBytes;
  }

  /// Leaves `deviceBytes` at its maximum for a program that cannot be planned.
  void tryToPlan(Candidate &candidate) {
    ScopedDiagnosticHandler silence(original.getContext(),
                                    [](Diagnostic &) { return success(); });
    (void)plan(candidate);
  }

  /// Nothing is streamed without a `lookahead`.
  std::optional<Candidate> attempt(int64_t limitBytes,
                                   std::optional<unsigned> lookahead,
                                   bool keepsResident) {
    for (Preference preference : {Preference::Cheapest, Preference::Longest}) {
      Candidate candidate{(lookahead ? *allStreamed : original).clone(),
                          lookahead.value_or(0)};
      BudgetModel model(*candidate.module, candidate.lookahead);
      // Slices this large cost little, and leave most of the room to residents.
      if (keepsResident && preference == Preference::Cheapest)
        keepResident(model, limitBytes,
                     std::max<int64_t>(limitBytes / 16, 2 << 20));
      if (failed(restructure(model, limitBytes - countResidentBytes(model),
                             preference, candidate.steps)))
        continue;
      if (keepsResident)
        keepResident(model, limitBytes, INT64_MAX);
      candidate.foreseenBytes =
          countResidentBytes(model) + findPeakBytes(model);
      candidate.cost = model.estimateCost();
      if (std::optional<TakenStep> streaming = describeStreaming(model))
        candidate.steps.push_back(*streaming);
      return candidate;
    }
    return std::nullopt;
  }

  std::optional<Candidate> tighten(int64_t budgetBytes,
                                   std::optional<unsigned> lookahead) {
    int64_t limitBytes = budgetBytes - stateBytes;
    for (unsigned round = 0; round < maxTightenings; ++round) {
      std::optional<Candidate> candidate =
          attempt(limitBytes, lookahead, lookahead.has_value());
      if (!candidate)
        break;
      tryToPlan(*candidate);
      if (candidate->deviceBytes <= budgetBytes)
        return candidate;
      if (candidate->deviceBytes == INT64_MAX)
        break;
      // A little more each time, where the model misses what sets the peak.
      int64_t excessBytes = candidate->deviceBytes - budgetBytes;
      limitBytes = candidate->foreseenBytes - excessBytes -
                   excessBytes * round / 2 - budgetBytes / 256 * round;
    }
    return std::nullopt;
  }

  Candidate findSmallest() {
    unsigned lookahead = fixedLookahead.value_or(0);
    std::vector<Candidate> found;
    found.push_back(*attempt(INT64_MAX / 2, lookahead, false));
    int64_t tooFewBytes = 0;
    while (
        found.back().foreseenBytes - tooFewBytes >
        std::max<int64_t>(found.back().foreseenBytes / leastSizePrecision, 1)) {
      int64_t limitBytes = (tooFewBytes + found.back().foreseenBytes) / 2;
      if (std::optional<Candidate> next = attempt(limitBytes, lookahead, false))
        found.push_back(std::move(*next));
      else
        tooFewBytes = limitBytes;
    }
    // What a plan takes is never much less than was foreseen.
    Candidate *best = &unchanged;
    for (Candidate &candidate : llvm::reverse(found)) {
      if (candidate.foreseenBytes + stateBytes >= best->deviceBytes)
        break;
      tryToPlan(candidate);
      if (candidate.deviceBytes <= best->deviceBytes)
        best = &candidate;
    }
    return std::move(*best);
  }

  ModuleOp original;
  std::string planner;
  std::optional<unsigned> fixedLookahead;
  Candidate unchanged;
  OwningOpRef<ModuleOp> allStreamed;
  int64_t stateBytes = 0;
};
} // namespace

namespace {
struct FitBudgetPass : snug::impl::FitBudgetPassBase<FitBudgetPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    OpPassManager manager(ModuleOp::getOperationName());
    buildOrderingStage(manager);
    buildPlanningStage(manager, "best");
    manager.getDependentDialects(registry);
    registerStripDependencies(registry);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    // A list that came with the input describes no step of this run.
    attr::budget.remove(module);
    if (budget.empty())
      return;
    bool wantsLeast = budget == "min";
    std::optional<uint64_t> budgetBytes = wantsLeast ? 0 : parseSize(budget);
    if (!budgetBytes) {
      emitError(UnknownLoc::get(&getContext()))
          << "a memory budget is bytes, a size such as 20MiB, or min, not '"
          << budget << "'";
      return signalPassFailure();
    }
    inlineScratchScopes(module);
    Fitter fitter(module, planner,
                  lookahead < 0 ? std::nullopt
                                : std::optional<unsigned>(lookahead));
    if (failed(fitter.start()))
      return signalPassFailure();
    Candidate chosen = fitter.fit(int64_t(*budgetBytes));
    if (!wantsLeast && uint64_t(chosen.deviceBytes) > *budgetBytes) {
      refuseBudget(*chosen.planned, chosen.deviceBytes, *budgetBytes);
      return signalPassFailure();
    }
    module.getBodyRegion().takeBody(chosen.module->getBodyRegion());
    module->setAttrs((*chosen.module)->getAttrDictionary());
    attr::budget.set(module, describeSteps(&getContext(), chosen.steps,
                                           fitter.getUnchangedCost()));
  }
};
} // namespace
