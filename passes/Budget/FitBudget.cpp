//===- FitBudget.cpp - Find a fast program that fits a size ---------------===//
// Each attempt changes a clone until a quick model of its memory is within a
// limit, then plans it for real. If staging, rounding or packing took more than
// the model foresaw, it starts over with a tighter limit.
// Invariant: the smallest program does not depend on the budget, and is used
// when nothing else fits. So the size that a refusal names always works.
//===----------------------------------------------------------------------===//

#include "Steps.h"

#include "snug/Analysis/DeviceBytes.h"
#include "snug/Analysis/EntryPlan.h"
#include "snug/Analysis/EntryPoint.h"
#include "snug/Passes/Passes.h"
#include "snug/Passes/Rewrites.h"
#include "llvm/ADT/StringSwitch.h"

namespace snug {
#define GEN_PASS_DEF_FITBUDGETPASS
#include "snug/Passes/Budget.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

constexpr unsigned maxTightenings = 6;
/// The search for the least size ends within this part of it.
constexpr int64_t leastSizePrecision = 32;
/// The largest tensors that a refusal lists.
constexpr size_t maxListedTensors = 5;

std::optional<uint64_t> snug::parseSize(StringRef text) {
  StringRef unit = text.ltrim("0123456789."),
            digits = text.drop_back(unit.size());
  double factor = llvm::StringSwitch<double>(unit.ltrim(' '))
                      .CasesLower({"", "b"}, 1)
                      .CaseLower("kib", 0x1p10)
                      .CaseLower("mib", 0x1p20)
                      .CaseLower("gib", 0x1p30)
                      .CaseLower("tib", 0x1p40)
                      .CaseLower("kb", 1e3)
                      .CaseLower("mb", 1e6)
                      .CaseLower("gb", 1e9)
                      .CaseLower("tb", 1e12)
                      .Default(0);
  double number = 0;
  if (factor == 0 || digits.trim('.').empty() || digits.getAsDouble(number) ||
      number * factor > 0x1p53)
    return std::nullopt;
  return uint64_t(number * factor);
}

static void addPlanning(OpPassManager &manager, const std::string &planner) {
  manager.addPass(createReuseInPlacePass());
  manager.addPass(createBufferizePass());
  manager.addPass(createLowerCopiesPass());
  manager.addPass(createStreamWeightsPass());
  manager.addPass(createPlanMemoryPass({planner}));
}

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

    // Scheduling again gives gathers their uploads of rows.
    allStreamed = original.clone();
    for (auto constant : allStreamed->getOps<ConstantOp>())
      constant->setAttr(streamedAttrName, UnitAttr::get(constant.getContext()));
    PassManager manager(original.getContext());
    manager.addPass(createSchedulePass());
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
    (*candidate.module)
        ->setAttr(lookaheadAttrName,
                  builder.getI64IntegerAttr(candidate.lookahead));
    candidate.planned = candidate.module->clone();
    PassManager manager(original.getContext());
    manager.enableVerifier(false);
    addPlanning(manager, planner);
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
          countResidentBytes(model) + findPeakBytes(model, true);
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

/// The buffers that are live where the largest arena is fullest, largest first.
static std::vector<PlannedBuffer> findObstacles(ModuleOp planned) {
  std::vector<PlannedBuffer> fullest;
  uint64_t mostBytes = 0;
  for (auto function : planned.getOps<func::FuncOp>()) {
    if (!isEntryPoint(function))
      continue;
    std::vector<PlannedBuffer> buffers = readEntryPlan(function)->buffers;
    for (const PlannedBuffer &newest : buffers) {
      auto live = llvm::make_filter_range(buffers, [&](PlannedBuffer &other) {
        return other.lower <= newest.lower && newest.lower < other.upper;
      });
      uint64_t liveBytes = 0;
      for (const PlannedBuffer &buffer : live)
        liveBytes += buffer.sizeBytes;
      if (liveBytes > mostBytes) {
        mostBytes = liveBytes;
        fullest.assign(live.begin(), live.end());
      }
    }
  }
  llvm::stable_sort(fullest,
                    [](const PlannedBuffer &a, const PlannedBuffer &b) {
                      return a.sizeBytes > b.sizeBytes;
                    });
  return fullest;
}

static void refuse(const Candidate &smallest, uint64_t budgetBytes) {
  Location nowhere = UnknownLoc::get(smallest.planned.get().getContext());
  InFlightDiagnostic error = emitError(nowhere);
  error << "the program does not fit in " << budgetBytes
        << " bytes; the least budget that works is " << smallest.deviceBytes;
  for (auto state : smallest.planned.get().getOps<StateOp>())
    if (*getSizeBytes(state.getTensorType()) * 16 >=
        uint64_t(smallest.deviceBytes))
      error.attachNote(state.getLoc())
          << "state @" << state.getSymName() << " takes "
          << *getSizeBytes(state.getTensorType()) << " bytes";
  std::vector<PlannedBuffer> obstacles = findObstacles(*smallest.planned);
  for (const PlannedBuffer &buffer :
       ArrayRef(obstacles).take_front(maxListedTensors))
    error.attachNote(nowhere)
        << buffer.name << " from " << buffer.location << " takes "
        << buffer.sizeBytes << " bytes at the peak";
}

static ArrayAttr describeSteps(MLIRContext *context, ArrayRef<TakenStep> steps,
                               double unchangedCost) {
  Builder builder(context);
  using Key = std::tuple<StringRef, StringAttr, StringAttr>;
  llvm::MapVector<Key, std::pair<int64_t, double>> merged;
  for (const TakenStep &step : steps) {
    auto &[count, cost] =
        merged[{step.kind, builder.getStringAttr(formatLocation(step.location)),
                builder.getStringAttr(step.description)}];
    ++count;
    cost += step.cost / std::max(unchangedCost, 1.0);
  }
  SmallVector<Attribute> items;
  for (const auto &[key, total] : merged) {
    auto [kind, location, description] = key;
    items.push_back(builder.getDictionaryAttr(
        {{"kind", builder.getStringAttr(kind)},
         {"location", location},
         {"description", description},
         {"count", builder.getI64IntegerAttr(total.first)},
         {"cost", builder.getF64FloatAttr(total.second)}}));
  }
  return builder.getArrayAttr(items);
}

std::vector<BudgetStep> snug::getBudgetSteps(ModuleOp module) {
  std::vector<BudgetStep> steps;
  if (auto items = module->getAttrOfType<ArrayAttr>(budgetAttrName))
    for (auto item : items.getAsRange<DictionaryAttr>())
      steps.push_back({item.getAs<StringAttr>("kind").str(),
                       item.getAs<StringAttr>("location").str(),
                       item.getAs<StringAttr>("description").str(),
                       item.getAs<IntegerAttr>("count").getInt(),
                       item.getAs<FloatAttr>("cost").getValueAsDouble()});
  return steps;
}

namespace {
struct FitBudgetPass : snug::impl::FitBudgetPassBase<FitBudgetPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    OpPassManager manager(ModuleOp::getOperationName());
    manager.addPass(createSchedulePass());
    addPlanning(manager, "best");
    manager.getDependentDialects(registry);
    registerTilingDependencies(registry);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    // A list that came with the input describes no step of this run.
    module->removeAttr(budgetAttrName);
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
      refuse(chosen, *budgetBytes);
      return signalPassFailure();
    }
    module.getBodyRegion().takeBody(chosen.module->getBodyRegion());
    module->setAttrs((*chosen.module)->getAttrDictionary());
    module->setAttr(budgetAttrName, describeSteps(&getContext(), chosen.steps,
                                                  fitter.getUnchangedCost()));
  }
};
} // namespace
