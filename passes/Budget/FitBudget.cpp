//===- FitBudget.cpp - Find a fast program that fits a size ---------------===//
// A model finds the quickest layout within a limit, which is then built and
// planned for real. If staging, rounding or packing took more than the model
// foresaw, it starts over with a tighter limit.
// Invariant: the smallest program does not depend on the budget, and is used
// when nothing else fits. So the size that a refusal names always works.
//===----------------------------------------------------------------------===//

#include "BudgetReport.h"
#include "Search/RearrangeResults.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "snug/Analysis/DeviceBytes.h"
#include "snug/Analysis/Graph/Bodies.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Passes/Budget.h"
#include "snug/Passes/Dispatch.h"
#include "snug/Passes/Stages.h"
#include "snug/Transforms/Rewrites.h"
#include "llvm/Support/FormatVariadic.h"

namespace snug {
#define GEN_PASS_DEF_FITBUDGETPASS
#include "snug/Passes/Budget.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;
using namespace snug::budget;

constexpr unsigned maxTightenings = 8, maxLoosenings = 4;
/// A plan within this part of the model's size bears it out, and a smaller gain
/// is not worth a further search.
constexpr int64_t negligibleShare = 50;
/// Each failure forbids at least one cut.
constexpr unsigned maxFailedLayouts = 32;
/// Uploading ahead hides time, which is worth this much more of the estimate.
constexpr double lookaheadGain = 1.1;
constexpr double minSpillingGain = 1.5;
/// The most dispatches of a program that is searched again: with its results
/// rearranged, and from the outcome of a search.
constexpr size_t maxRearrangedDispatches = 64, maxRefinedDispatches = 256;
constexpr unsigned maxRefinements = 2;

/// The search adds sizes up without looking.
static LogicalResult checkSizes(ModuleOp module) {
  constexpr uint64_t maxTensorBytes = uint64_t(1) << 44;
  for (Block *body : getBodies(module)) {
    SmallVector<Value> values(body->getArguments());
    for (Operation &op : *body)
      llvm::append_range(values, op.getResults());
    for (Value value : values) {
      auto type = dyn_cast<RankedTensorType>(value.getType());
      if (!type || !type.hasStaticShape() ||
          !type.getElementType().isIntOrIndexOrFloat())
        return emitError(value.getLoc(),
                         "a budget needs dispatches on static tensors; "
                         "run snug-form-dispatches first");
      if (getSizeBytes(type).value_or(UINT64_MAX) > maxTensorBytes)
        return emitError(value.getLoc())
               << type << " is too large for any budget";
    }
  }
  return success();
}

static size_t countDispatches(ModuleOp module) {
  size_t count = 0;
  for (Block *body : getBodies(module))
    count += llvm::range_size(body->getOps<DispatchOp>());
  return count;
}

namespace {
struct Candidate {
  /// For one that was made from the outcome of `earlier`.
  void follow(std::vector<TakenStep> earlier) {
    auto streams = [](const TakenStep &step) { return step.kind == "stream"; };
    if (llvm::any_of(steps, streams))
      llvm::erase_if(earlier, streams);
    steps.insert(steps.begin(), earlier.begin(), earlier.end());
  }

  OwningOpRef<ModuleOp> module;
  std::vector<TakenStep> steps;
  /// What the model foresees of the resident constants and the arena.
  int64_t foreseenBytes = 0;
  OwningOpRef<ModuleOp> planned;
  /// The most there is, for a program that cannot be planned.
  int64_t deviceBytes = INT64_MAX, arenaBytes = INT64_MAX;
};

Candidate pickSmaller(Candidate best, Candidate next) {
  return std::move(next.deviceBytes < best.deviceBytes ? next : best);
}

class Fitter {
public:
  Fitter(ModuleOp original, const FitBudgetPassOptions &options,
         const SearchProgress &onProgress)
      : original(original), options(options), onProgress(onProgress) {
    for (auto state : original.getOps<StateOp>())
      stateBytes += int64_t(*getSizeBytes(state.getTensorType()));
  }

  /// Fails if the program cannot be planned as it is. Strips may yet cure that.
  LogicalResult planUnchanged(unsigned lookahead = 0) {
    unchanged.module = original.clone();
    PassManager manager(original.getContext());
    manager.addPass(createSplitDispatchesPass());
    buildOrderingStage(manager);
    return success(succeeded(manager.run(*unchanged.module)) &&
                   succeeded(plan(unchanged, lookahead)));
  }

  /// The smallest program if none fits.
  Candidate fit(int64_t budgetBytes) {
    ScopedDiagnosticHandler silence(original.getContext(),
                                    [](Diagnostic &) { return success(); });
    if (succeeded(planUnchanged()) && unchanged.deviceBytes <= budgetBytes)
      return std::move(unchanged);
    int64_t limitBytes = budgetBytes - stateBytes;
    for (unsigned round = 0; round < maxTightenings && limitBytes > 0;
         ++round) {
      report(llvm::formatv("fitting {0} bytes, attempt {1}", budgetBytes,
                           round + 1));
      Candidate candidate =
          realize([&] { return chooseLayout(limitBytes, round); });
      if (candidate.deviceBytes <= budgetBytes)
        return candidate;
      if (candidate.deviceBytes == INT64_MAX)
        break;
      // A little more each time, where the model misses what sets the peak.
      int64_t excessBytes = candidate.deviceBytes - budgetBytes;
      limitBytes = candidate.foreseenBytes - excessBytes -
                   excessBytes * round / 2 - budgetBytes / 256 * round;
    }
    Candidate best = findSmallest();
    return countDispatches(original) <= maxRearrangedDispatches
               ? rearrangeResults(std::move(best))
               : refine(std::move(best));
  }

  /// About how much less `smallest` would take if it could spill.
  int64_t estimateSpillingGain(const Candidate &smallest) {
    Search::Freedom freedom = getLeastFreedom();
    freedom.allowsSpill = true;
    return options.spill ? 0
                         : smallest.arenaBytes -
                               getSearch(true).findLeastArenaBytes(freedom);
  }

  /// The estimated time without a budget, once there has been a search.
  double getUnchangedCost() {
    std::optional<Search> &search = searches[searches[1].has_value()];
    return search ? search->getLeastCost() : 1;
  }

private:
  void report(const std::string &text) const {
    if (onProgress)
      onProgress(text);
  }

  Search::Freedom getLeastFreedom() const {
    return {std::max(options.lookahead, 0), options.spill, allowsLoops};
  }

  Candidate findSmallest() {
    report("looking for the least size");
    // What earlier attempts have forbidden depends on the budget.
    if (std::exchange(hasForbidden, false))
      searches = {};
    allowsLoops = true;
    Candidate best = realize([&] {
      leastArenaBytes = getSearch(true).findLeastArenaBytes(getLeastFreedom());
      return getSearch(true).fitArena(leastArenaBytes, getLeastFreedom());
    });
    // Where the model is too cautious, thinner slices may fit beside the rest.
    if (int64_t spareBytes = leastArenaBytes - best.arenaBytes;
        spareBytes > leastArenaBytes / negligibleShare &&
        countDispatches(*best.module) <= maxRefinedDispatches)
      best = pickSmaller(
          std::move(best), realize([&] {
            std::optional<Layout> layout =
                getSearch(true).fitArena(leastArenaBytes, getLeastFreedom());
            return layout && halveSlices(*layout) ? layout : std::nullopt;
          }));
    // Where the model has misjudged a layout, a milder one may take less.
    int64_t limitBytes = leastArenaBytes;
    for (unsigned round = 0; round < maxLoosenings; ++round) {
      int64_t gapBytes = std::min({best.arenaBytes, unchanged.deviceBytes,
                                   4 * leastArenaBytes}) -
                         limitBytes;
      if (gapBytes <= limitBytes / negligibleShare)
        break;
      limitBytes += gapBytes / (maxLoosenings + 1 - round);
      Candidate milder = realize([&] {
        return getSearch(true).fitArena(limitBytes, getLeastFreedom());
      });
      best = pickSmaller(std::move(best), std::move(milder));
    }
    return pickSmaller(std::move(unchanged), std::move(best));
  }

  /// Both ways are refined, since the smaller start need not end smaller.
  Candidate rearrangeResults(Candidate best) {
    Search::Freedom freedom = getLeastFreedom();
    Candidate deferred =
        searchFrom(deferResults(order(true), leastArenaBytes, freedom));
    Candidate separate = searchFrom(separateResults(order(true), freedom));
    best = refine(pickSmaller(std::move(best), std::move(deferred)));
    return pickSmaller(std::move(best), refine(std::move(separate)));
  }

  Candidate searchFrom(Rearranged start) {
    if (!start.module)
      return {};
    Fitter other(original, options, onProgress);
    other.searches[1].emplace(std::move(start.module));
    Candidate found = other.findSmallest();
    found.follow(std::move(start.steps));
    return found;
  }

  /// Starts again from the outcome of a search. That orders the strips
  /// themselves, and cuts them along another dimension.
  Candidate refine(Candidate best) {
    // A second layout would not know the places of the first one's spills.
    for (unsigned round = 0;
         round < maxRefinements && best.deviceBytes != INT64_MAX &&
         countDispatches(*best.module) <= maxRefinedDispatches &&
         best.module->getOps<SpilledOp>().empty();
         ++round) {
      Fitter again(*best.module, options, onProgress);
      (void)again.planUnchanged(*getLeastFreedom().lookahead);
      int64_t arenaBytes =
          std::min(best.arenaBytes, again.unchanged.arenaBytes);
      bool isPromising = again.getSearch(true).canFitArena(
          arenaBytes - arenaBytes / negligibleShare - 1, getLeastFreedom());
      Candidate next =
          isPromising ? again.findSmallest() : std::move(again.unchanged);
      if (next.deviceBytes >= best.deviceBytes)
        break;
      next.follow(std::move(best.steps));
      best = std::move(next);
    }
    return best;
  }

  Search &getSearch(bool streams) {
    std::optional<Search> &search = searches[streams];
    return search ? *search : search.emplace(order(streams));
  }

  /// Ordering gives the gathers from streamed tables their uploads of rows.
  OwningOpRef<ModuleOp> order(bool streams) {
    OwningOpRef<ModuleOp> module = original.clone();
    for (auto constant : module->getOps<ConstantOp>())
      if (streams)
        attr::streamed.mark(constant);
    PassManager manager(original.getContext());
    manager.enableVerifier(false);
    buildOrderingStage(manager);
    (void)manager.run(*module);
    return module;
  }

  /// Spilling is the last resort, unless it saves much work that would be
  /// repeated.
  std::optional<Layout> chooseLayout(int64_t limitBytes, unsigned round) {
    std::optional<Layout> best = findQuickest(limitBytes, round, false);
    if (!options.spill || (best && !repeatsWork(*best)))
      return best;
    std::optional<Layout> spilling = findQuickest(limitBytes, round, true);
    return !best || (spilling && spilling->cost * minSpillingGain < best->cost)
               ? spilling
               : best;
  }

  std::optional<Layout> findQuickest(int64_t limitBytes, unsigned round,
                                     bool allowsSpill) {
    std::optional<Layout> best =
        getSearch(false).fit(limitBytes, {{}, allowsSpill, allowsLoops});
    auto offer = [&](unsigned lookahead, double gain) {
      std::optional<Layout> found = getSearch(true).fit(
          limitBytes, {lookahead, allowsSpill, allowsLoops});
      if (found && (!best || found->cost * gain < best->cost))
        best = std::move(found);
    };
    if (options.lookahead >= 0) {
      offer(options.lookahead, 1);
      return best;
    }
    // The model is least exact about what is uploaded ahead.
    if (round < maxTightenings / 2)
      offer(1, 1);
    offer(0, lookaheadGain);
    return best;
  }

  /// Builds and plans what `find` gives, and asks again where that fails.
  Candidate realize(function_ref<std::optional<Layout>()> find) {
    for (unsigned failures = 0; failures < maxFailedLayouts; ++failures) {
      std::optional<Layout> layout = find();
      if (!layout)
        break;
      equalizeSlices(*layout);
      Candidate candidate;
      for (std::optional<Search> &search : searches)
        if (search)
          llvm::append_range(candidate.steps, search->getEarlierSteps(*layout));
      candidate.module = applyLayout(*layout, candidate.steps);
      candidate.foreseenBytes = layout->peakBytes + countResidentBytes(*layout);
      if (!candidate.module) {
        hasForbidden = true;
        for (std::optional<Search> &search : searches)
          if (search)
            search->forget();
        continue;
      }
      PassManager manager(original.getContext());
      manager.enableVerifier(false);
      manager.addPass(createSplitDispatchesPass());
      if (succeeded(manager.run(*candidate.module)) &&
          succeeded(plan(candidate, layout->terms.lookahead)))
        return candidate;
      // The number of a trip takes a binding, which a dispatch may not have.
      if (!std::exchange(allowsLoops, false))
        break;
    }
    return {};
  }

  LogicalResult plan(Candidate &candidate, unsigned lookahead) {
    Builder builder(original.getContext());
    attr::lookahead.set(*candidate.module,
                        builder.getI64IntegerAttr(lookahead));
    attr::budget.set(*candidate.module, builder.getArrayAttr({}));
    candidate.planned = candidate.module->clone();
    PassManager manager(original.getContext());
    manager.enableVerifier(false);
    buildPlanningStage(manager, options.planner);
    if (failed(manager.run(*candidate.planned)))
      return failure();
    FailureOr<uint64_t> deviceBytes = computeDeviceBytes(*candidate.planned);
    if (failed(deviceBytes))
      return failure();
    candidate.deviceBytes = int64_t(*deviceBytes);
    candidate.arenaBytes = 0;
    for (auto entry : candidate.planned->getOps<func::FuncOp>())
      for (auto arena : entry.getOps<memref::AllocOp>())
        candidate.arenaBytes =
            std::max(candidate.arenaBytes, arena.getType().getNumElements());
    return success();
  }

  ModuleOp original;
  const FitBudgetPassOptions &options;
  const SearchProgress &onProgress;
  Candidate unchanged;
  /// Without streaming, and with it.
  std::array<std::optional<Search>, 2> searches;
  int64_t stateBytes = 0;
  /// By the model, once the smallest program has been looked for.
  int64_t leastArenaBytes = 0;
  bool allowsLoops = true, hasForbidden = false;
};

struct FitBudgetPass : snug::impl::FitBudgetPassBase<FitBudgetPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    OpPassManager manager(ModuleOp::getOperationName());
    manager.addPass(createSplitDispatchesPass());
    buildOrderingStage(manager);
    buildPlanningStage(manager, "best");
    manager.getDependentDialects(registry);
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
    if (failed(checkSizes(module)))
      return signalPassFailure();
    inlineScratchScopes(module);
    FitBudgetPassOptions options{budget, lookahead, planner, spill};
    Fitter fitter(module, options, onProgress);
    Candidate chosen = fitter.fit(int64_t(*budgetBytes));
    if (chosen.deviceBytes == INT64_MAX) {
      // This time it says why.
      (void)fitter.planUnchanged();
      return signalPassFailure();
    }
    if (!wantsLeast && uint64_t(chosen.deviceBytes) > *budgetBytes) {
      refuseBudget(*chosen.planned, chosen.deviceBytes, *budgetBytes,
                   fitter.estimateSpillingGain(chosen));
      return signalPassFailure();
    }
    module.getBodyRegion().takeBody(chosen.module->getBodyRegion());
    module->setAttrs((*chosen.module)->getAttrDictionary());
    attr::budget.set(module, describeSteps(&getContext(), chosen.steps,
                                           fitter.getUnchangedCost()));
  }

  SearchProgress onProgress;
};
} // namespace

std::unique_ptr<Pass> snug::createFitBudgetPass(FitBudgetPassOptions options,
                                                SearchProgress onProgress) {
  auto pass = std::make_unique<FitBudgetPass>(std::move(options));
  pass->onProgress = std::move(onProgress);
  return pass;
}
