//===- ApplyLayout.cpp - Turn a layout into IR ----------------------------===//

#include "RegionBuilder.h"

#include "../Search/Search.h"
#include "snug/Analysis/Graph/Bodies.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Planner/Planner.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace snug;
using namespace snug::budget;
using llvm::formatv;

namespace {
class BodyBuilder {
public:
  BodyBuilder(const Layout &layout, size_t body, const IRMapping &copies,
              std::vector<TakenStep> &taken)
      : layout(layout), lives(layout.lives[body]), graph(lives.graph),
        regions(layout.regions[body]), prices(layout.module->target),
        copies(copies), taken(taken) {
    for (const Datum &datum : graph.data)
      tensors.held.push_back(copies.lookup(datum.value));
  }

  /// Places the body's spilled tensors from `spillBytes` on, which grows.
  void declareSpilled(SymbolTable &symbols, uint64_t &spillBytes) {
    SmallVector<int> data;
    std::vector<planner::Buffer> buffers;
    for (auto [number, paced] : llvm::enumerate(regions)) {
      for (const Member &member : paced.region.members) {
        int datum =
            member.isResult ? graph.steps[member.step].results.front() : absent;
        if (datum == absent || lives.lives[datum].storage != Storage::Spilled)
          continue;
        const PacedRegion *last =
            llvm::partition_point(regions, [&](const PacedRegion &each) {
              return each.region.last < lives.lives[datum].last;
            });
        data.push_back(datum);
        buffers.push_back({int64_t(number), last - regions.begin() + 1,
                           uint64_t(graph.data[datum].sizeBytes)});
      }
    }
    planner::Plan plan = *planner::plan(buffers, {.effort = 0});
    for (auto [datum, offsetBytes] : llvm::zip_equal(data, plan.offsets)) {
      const Datum &each = graph.data[datum];
      OpBuilder builder(each.value.getContext());
      auto spilled =
          SpilledOp::create(builder, each.value.getLoc(), "spilled",
                            cast<RankedTensorType>(each.value.getType()),
                            spillBytes + offsetBytes);
      symbols.insert(spilled, symbols.getOp()->getRegion(0).front().begin());
      tensors.spilled[datum] = spilled;
      auto copyCount = double(1 + each.readers.size());
      taken.push_back(
          {"spill", each.value.getLoc(),
           formatv("a {0} stays outside the device", each.value.getType()),
           prices.ofCopies(double(each.sizeBytes) * copyCount, copyCount)});
    }
    spillBytes += plan.arenaBytes;
  }

  /// `trips` has those of each region.
  LogicalResult build(ArrayRef<std::vector<Trip>> trips) {
    for (auto [paced, own] : llvm::zip_equal(regions, trips)) {
      const Step &last = graph.steps[paced.region.last];
      if (last.kind == Step::Fixed)
        continue;
      RegionBuilder builder(copies.lookup(last.op), layout, lives, paced,
                            tensors);
      if (failed(builder.build(own)))
        return failure();
      describe(paced, builder.slices);
    }
    // Only fixed steps still use the old ops.
    for (auto [datum, value] : llvm::zip_equal(graph.data, tensors.held))
      copies.lookup(datum.value).replaceUsesWithIf(value, [&](OpOperand &use) {
        return isFixed(use.getOwner());
      });
    return success();
  }

private:
  bool isFixed(Operation *op) {
    if (fixed.empty())
      for (const Step &step : graph.steps)
        if (step.kind == Step::Fixed)
          fixed.insert(copies.lookup(step.op));
    return fixed.contains(op);
  }

  static std::string describe(size_t count, const Datum &last) {
    return formatv("{0} dispatch{1} up to a {2}", count, count == 1 ? "" : "es",
                   last.value.getType());
  }

  void describe(const PacedRegion &paced, ArrayRef<Slices> slices) {
    size_t cutCount = 0, repeatCount = 0;
    double repeatedCost = 0, addedCost = 0;
    int lastRepeated = absent;
    for (auto [member, sliced] :
         llvm::zip_equal(paced.region.members, slices)) {
      Step &step = graph.steps[member.step];
      if (step.kind != Step::Dispatch)
        continue;
      const Datum &result = graph.getResult(member.step);
      int64_t trips =
          member.isWhole()
              ? 1
              : llvm::divideCeilSigned(result.whole.sizes[member.dim],
                                       countRows(member, result, paced.pace));
      cutCount += !member.isWhole();
      addedCost +=
          double(trips * (member.keptRows == 0 ? 1 : 3) - 1) * prices.dispatch;
      if (!computed.insert(member.step).second) {
        ++repeatCount;
        repeatedCost += double(step.probe()->work) + prices.dispatch;
        lastRepeated = member.step;
      }
      if (sliced.count * sliced.sumParts == 1)
        continue;
      std::string text = describe(1, result);
      if (sliced.dim != absent)
        text += formatv(", in {0} strips along dimension {1}", sliced.count,
                        sliced.dim);
      if (sliced.sumParts != 1)
        text += formatv(", in {0} parts of its sum", sliced.sumParts);
      taken.push_back({"split", step.op->getLoc(), text,
                       double(trips * (sliced.count * sliced.sumParts - 1)) *
                           prices.dispatch});
    }
    if (repeatCount != 0)
      taken.push_back({"recompute", graph.steps[lastRepeated].op->getLoc(),
                       describe(repeatCount, graph.getResult(lastRepeated)),
                       repeatedCost});
    const Member &last = paced.region.members.back();
    if (last.isWhole())
      return;
    const Datum &result = graph.getResult(last.step);
    taken.push_back({"split", graph.steps[last.step].op->getLoc(),
                     formatv("{0}, in {1} strips along dimension {2}",
                             describe(cutCount, result),
                             llvm::divideCeilSigned(
                                 result.whole.sizes[last.dim], paced.pace.rows),
                             last.dim),
                     addedCost});
  }

  const Layout &layout;
  const Lives &lives;
  StepGraph &graph;
  ArrayRef<PacedRegion> regions;
  Prices prices;
  const IRMapping &copies;
  std::vector<TakenStep> &taken;
  Tensors tensors;
  DenseSet<int> computed;
  DenseSet<Operation *> fixed;
};
} // namespace

static void markStreamed(const Layout &layout, const IRMapping &copies,
                         std::vector<TakenStep> &taken) {
  int64_t usedCount = 0, count = 0, storedBytes = 0;
  double uploadedBytes = 0;
  for (auto [number, constant, traffic] :
       llvm::enumerate(layout.module->constants, measureTraffic(layout))) {
    Operation *copy = copies.lookup(constant.getOperation());
    usedCount += traffic.uploadCount != 0;
    if (layout.terms.resident[number] || traffic.uploadCount == 0) {
      attr::streamed.remove(copy);
      continue;
    }
    attr::streamed.mark(copy);
    ++count;
    storedBytes += traffic.sizeBytes;
    uploadedBytes += traffic.uploadedBytes;
  }
  if (count != 0)
    taken.push_back(
        {"stream", UnknownLoc::get(layout.module->module->getContext()),
         formatv("{0} of {1} constants, with {2} bytes, stay in the file; "
                 "{3} bytes are uploaded, with a lookahead of {4}",
                 count, usedCount, storedBytes, int64_t(uploadedBytes),
                 layout.terms.lookahead),
         Prices(layout.module->target).ofCopies(uploadedBytes, 0)});
}

OwningOpRef<ModuleOp> budget::applyLayout(const Layout &layout,
                                          std::vector<TakenStep> &taken) {
  // All trips first, so that one attempt finds all the cuts that fail.
  std::vector<std::vector<std::vector<Trip>>> trips;
  bool isPossible = true;
  for (auto [lives, regions] : llvm::zip_equal(layout.lives, layout.regions)) {
    trips.emplace_back();
    for (const PacedRegion &paced : regions) {
      FailureOr<std::vector<Trip>> planned = planTrips(paced, lives.graph);
      isPossible &= succeeded(planned);
      if (isPossible)
        trips.back().push_back(std::move(*planned));
    }
  }
  if (!isPossible)
    return nullptr;

  IRMapping copies;
  OwningOpRef<ModuleOp> module =
      cast<ModuleOp>(layout.module->module->getOperation()->clone(copies));
  SymbolTable symbols(*module);
  // Entry points share the store, as they do the arena.
  DenseMap<Operation *, uint64_t> spillBytes;
  for (auto [body, graph] : llvm::enumerate(layout.module->bodies)) {
    BodyBuilder builder(layout, body, copies, taken);
    builder.declareSpilled(
        symbols,
        spillBytes[graph.body->getParent()->getParentOfType<func::FuncOp>()]);
    if (failed(builder.build(trips[body])))
      return nullptr;
  }
  eraseDeadOps(getBodies(*module));
  markStreamed(layout, copies, taken);
  return module;
}
