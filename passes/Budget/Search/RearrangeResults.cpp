//===- RearrangeResults.cpp - Compute results after the peak --------------===//
// The given order has the least peak of whole tensors. Strips take that peak
// away, and a result that was computed early then lies across the next one. No
// policy helps, since a result is pinned. So each is moved to the end in turn,
// and stays there unless the least arena grows. Where only many moves together
// would gain, a second way helps: all results apart, in their best order.
// Invariant: no op passes one that has effects. Cost: a search for each move.
//===----------------------------------------------------------------------===//

#include "RearrangeResults.h"

#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Index/Reductions.h"
#include "snug/Dialect/TargetAttribute.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace snug;
using namespace snug::budget;

/// A later move can make an earlier one pay.
constexpr unsigned deferringPasses = 2;
constexpr size_t maxDeferredResults = 16;

/// Of the entry points that have several.
static SmallVector<OpOperand *> listResults(ModuleOp module) {
  SmallVector<OpOperand *> results;
  for (auto function : module.getOps<func::FuncOp>())
    if (function.getBody().hasOneBlock() && function.getNumResults() > 1)
      llvm::append_range(
          results, llvm::make_pointer_range(
                       function.front().getTerminator()->getOpOperands()));
  return results;
}

/// The ops that `result` needs, from last to first. Those that others need too
/// are left out, or else listed in `shared` as well.
static SetVector<Operation *> findSources(OpOperand &result,
                                          SmallVector<DispatchOp> *shared) {
  SetVector<Operation *> sources, own;
  DenseSet<Value> needed = {result.get()};
  for (Operation *op = result.getOwner()->getPrevNode();
       op && isMemoryEffectFree(op); op = op->getPrevNode()) {
    if (llvm::none_of(op->getResults(),
                      [&](Value value) { return needed.contains(value); }))
      continue;
    if (llvm::all_of(op->getUses(), [&](OpOperand &use) {
          return own.contains(use.getOwner()) ||
                 (use.getOwner() == result.getOwner() &&
                  use.get() == result.get());
        }))
      own.insert(op);
    else if (!shared || isControlFlow(op))
      continue;
    else if (auto dispatch = dyn_cast<DispatchOp>(op))
      shared->push_back(dispatch);
    sources.insert(op);
    needed.insert_range(getUsedValues(op));
  }
  return sources;
}

static TakenStep describeRepeats(ArrayRef<DispatchOp> repeated) {
  DispatchOp last = repeated.front();
  double cost = Prices(getTarget(last)).dispatch * double(repeated.size());
  for (DispatchOp dispatch : repeated)
    cost += double(countWork(dispatch.getBody().front()));
  return {"recompute", last.getLoc(),
          llvm::formatv("{0} dispatch{1} up to a {2}", repeated.size(),
                        repeated.size() == 1 ? "" : "es",
                        last.getResult(0).getType()),
          cost};
}

/// With `repeats`, what it shares with others is computed again for it. False
/// if there is nothing to move, or to repeat.
static bool defer(OpOperand &result, bool repeats,
                  std::vector<TakenStep> &taken) {
  SmallVector<DispatchOp> shared;
  SetVector<Operation *> sources =
      findSources(result, repeats ? &shared : nullptr);
  if (sources.empty() || (repeats && shared.empty()))
    return false;
  if (repeats)
    taken.push_back(describeRepeats(shared));
  OpBuilder builder(result.getOwner());
  IRMapping copies;
  for (Operation *op : llvm::reverse(sources))
    builder.clone(*op, copies);
  result.getOwner()->replaceUsesOfWith(result.get(),
                                       copies.lookup(result.get()));
  for (Operation *op : sources)
    if (op->use_empty())
      op->erase();
  return true;
}

Rearranged budget::deferResults(OwningOpRef<ModuleOp> ordered,
                                int64_t arenaBytes,
                                const Search::Freedom &freedom) {
  size_t count = std::min(listResults(*ordered).size(), maxDeferredResults);
  int64_t alignmentBytes = getTarget(*ordered).alignmentBytes;
  // Moves after the last gain would only repeat work.
  Rearranged best;
  std::vector<TakenStep> steps;
  for (size_t move = 0; move < deferringPasses * count; ++move) {
    for (bool repeats : {false, true}) {
      OwningOpRef<ModuleOp> changed = ordered->clone();
      std::vector<TakenStep> added;
      if (!defer(*listResults(*changed)[move % count], repeats, added))
        continue;
      Search search(changed->clone());
      if (!search.canFitArena(arenaBytes, freedom))
        continue;
      ordered = std::move(changed);
      llvm::append_range(steps, added);
      if (!search.canFitArena(arenaBytes - alignmentBytes, freedom))
        continue;
      arenaBytes = std::min(search.findLeastArenaBytes(freedom),
                            arenaBytes - alignmentBytes);
      best = {ordered->clone(), steps};
    }
  }
  return best;
}

/// What computing one result takes, beside the result itself.
static int64_t measureAlone(ModuleOp module, size_t number,
                            const Search::Freedom &freedom) {
  OwningOpRef<ModuleOp> alone = module.clone();
  OpOperand &result = *listResults(*alone)[number];
  Operation *end = result.getOwner();
  auto resultBytes =
      int64_t(*getSizeBytes(cast<RankedTensorType>(result.get().getType())));
  end->setOperands(Value(result.get()));
  for (auto other : llvm::make_early_inc_range(alone->getOps<func::FuncOp>()))
    if (other != end->getParentOp())
      other.erase();
  eraseDeadOps(*end->getBlock());
  return Search(std::move(alone)).findLeastArenaBytes(freedom) - resultBytes;
}

Rearranged budget::separateResults(OwningOpRef<ModuleOp> ordered,
                                   const Search::Freedom &freedom) {
  SmallVector<OpOperand *> results = listResults(*ordered);
  if (results.empty() || results.size() > maxDeferredResults)
    return {};
  SmallVector<std::pair<int64_t, OpOperand *>> needs;
  for (auto [number, result] : llvm::enumerate(results))
    needs.emplace_back(measureAlone(*ordered, number, freedom), result);
  // Each lies across all that follow, so the most demanding goes first.
  std::ranges::stable_sort(needs, std::greater<>(),
                           [](const auto &need) { return need.first; });
  std::vector<TakenStep> steps;
  for (auto [sizeBytes, result] : needs)
    if (!defer(*result, true, steps))
      defer(*result, false, steps);
  return {std::move(ordered), steps};
}
