//===- BudgetReport.cpp - Tell the user what a budget took ----------------===//

#include "BudgetReport.h"

#include "snug/Analysis/Entry/EntryPoint.h"
#include "snug/Analysis/EntryPlan.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Passes/Budget.h"

using namespace mlir;
using namespace snug;

/// The largest tensors that a refusal lists.
constexpr size_t maxListedTensors = 5;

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

void snug::refuseBudget(ModuleOp smallest, int64_t leastBytes,
                        uint64_t budgetBytes) {
  Location nowhere = UnknownLoc::get(smallest.getContext());
  InFlightDiagnostic error = emitError(nowhere);
  error << "the program does not fit in " << budgetBytes
        << " bytes; the least budget that works is " << leastBytes;
  for (auto state : smallest.getOps<StateOp>())
    if (*getSizeBytes(state.getTensorType()) * 16 >= uint64_t(leastBytes))
      error.attachNote(state.getLoc())
          << "state @" << state.getSymName() << " takes "
          << *getSizeBytes(state.getTensorType()) << " bytes";
  std::vector<PlannedBuffer> obstacles = findObstacles(smallest);
  for (const PlannedBuffer &buffer :
       ArrayRef(obstacles).take_front(maxListedTensors))
    error.attachNote(nowhere)
        << buffer.name << " from " << buffer.location << " takes "
        << buffer.sizeBytes << " bytes at the peak";
}

ArrayAttr snug::describeSteps(MLIRContext *context, ArrayRef<TakenStep> steps,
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
    items.push_back(builder.getAttr<BudgetStepAttr>(
        kind, location.getValue(), description.getValue(), total.first,
        builder.getF64FloatAttr(total.second)));
  }
  return builder.getArrayAttr(items);
}

std::vector<BudgetStep> snug::getBudgetSteps(ModuleOp module) {
  std::vector<BudgetStep> steps;
  if (auto items = attr::budget.get(module))
    for (Attribute item : items)
      if (auto step = dyn_cast<BudgetStepAttr>(item))
        steps.push_back({step.getKind().str(), step.getLocation().str(),
                         step.getDescription().str(), step.getCount(),
                         step.getCost().getValueAsDouble()});
  return steps;
}
