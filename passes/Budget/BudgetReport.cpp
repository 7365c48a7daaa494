//===- BudgetReport.cpp - Tell the user what a budget took ----------------===//

#include "BudgetReport.h"

#include "snug/Analysis/Entry/EntryPoint.h"
#include "snug/Analysis/EntryPlan.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Passes/Budget.h"

using namespace mlir;
using namespace snug;
using budget::TakenStep;

/// The largest tensors that a refusal lists.
constexpr size_t maxListedTensors = 5;
/// It names what takes at least this share of the least size.
constexpr uint64_t minNotedShare = 16;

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

static uint64_t findLargestWideWeight(ModuleOp planned) {
  uint64_t largestBytes = 0;
  planned.walk([&](UploadOp upload) {
    auto type = cast<ShapedType>(upload.getDestination().getType());
    if (isa<FloatType>(type.getElementType()))
      largestBytes = std::max(largestBytes, *getSizeBytes(type));
  });
  return largestBytes;
}

void snug::refuseBudget(ModuleOp smallest, int64_t leastBytes,
                        uint64_t budgetBytes, int64_t spillingGainBytes) {
  Location nowhere = UnknownLoc::get(smallest.getContext());
  InFlightDiagnostic error = emitError(nowhere);
  error << "the program does not fit in " << budgetBytes
        << " bytes; the least budget that works is " << leastBytes;
  auto matters = [&](uint64_t sizeBytes) {
    return sizeBytes * minNotedShare >= uint64_t(leastBytes);
  };
  if (spillingGainBytes > 0 && matters(spillingGainBytes))
    error.attachNote(nowhere)
        << "--spill would help: with it, about "
        << leastBytes - spillingGainBytes << " bytes would do";
  uint64_t wideStateBytes = 0;
  for (auto state : smallest.getOps<StateOp>()) {
    uint64_t sizeBytes = *getSizeBytes(state.getTensorType());
    wideStateBytes +=
        isa<FloatType>(state.getTensorType().getElementType()) ? sizeBytes : 0;
    if (matters(sizeBytes))
      error.attachNote(state.getLoc()) << "state @" << state.getSymName()
                                       << " takes " << sizeBytes << " bytes";
  }
  if (matters(wideStateBytes) && !attr::stateCompression.isOn(smallest))
    error.attachNote(nowhere)
        << "--compress-state would help: float state takes " << wideStateBytes
        << " bytes";
  if (uint64_t sizeBytes = findLargestWideWeight(smallest);
      matters(sizeBytes) && !attr::compression.isOn(smallest))
    error.attachNote(nowhere) << "--compress-weights may help: the largest "
                                 "upload of float weights takes "
                              << sizeBytes << " bytes";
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
