//===- SplitDispatches.cpp - Keep dispatches within the limits ------------===//
// The limits are the length of an invocation's loops, the number of bindings,
// and the size of each. The partial results of a split reduction, and what
// one sweep leaves for the next, are the scratch of a `snug.temp`.
//===----------------------------------------------------------------------===//

#include "Bindings.h"

#include "snug/Analysis/Graph/Bodies.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Dialect/Algorithms.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Passes/Dispatch.h"
#include "snug/Passes/SplitReductions.h"
#include "snug/Schedules/ScheduleRules.h"
#include "snug/Transforms/Strips.h"

namespace snug {
#define GEN_PASS_DEF_SPLITDISPATCHESPASS
#include "snug/Passes/Dispatch.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

/// How often a reduction whose parts still pass the limit is split again.
constexpr unsigned maxSplitDepth = 3;
/// Past these, an error serves the user better.
constexpr uint64_t maxReductionParts = 1024, maxBindingStrips = 4096;

/// Puts `last` in a scope whose scratch holds the partial results before it.
static void createScope(DispatchOp last, const DenseSet<Value> &partials) {
  Value result = last.getResult(0);
  Subgraph chain(result, [&](Value value) {
    return value != result && !partials.contains(value);
  });
  if (chain.ops.size() == 1 ||
      !llvm::all_of(llvm::drop_end(chain.ops),
                    [](Operation *op) { return op->hasOneUse(); }))
    return;
  OpBuilder builder(last);
  auto scope = TempOp::create(builder, last.getLoc(), result.getType());
  result.replaceAllUsesWith(scope.getResult(0));
  Block *body = builder.createBlock(&scope.getBody());
  for (Operation *op : chain.ops) {
    op->moveBefore(body, body->end());
    if (op != last)
      cast<DispatchOp>(op).getOutputsMutable().assign(
          body->addArgument(op->getResult(0).getType(), op->getLoc()));
  }
  YieldOp::create(builder, last.getLoc(), result);
}

static uint64_t getBytes(Value tensor) {
  return getSizeBytes(cast<ShapedType>(tensor.getType()))
      .value_or(~uint64_t(0));
}

static LogicalResult refuseSize(DispatchOp dispatch, Value operand,
                                const Target &target) {
  InFlightDiagnostic diagnostic = emitError(dispatch.getLoc());
  diagnostic << "this op cannot be cut to use less of ";
  if (auto load = operand.getDefiningOp<LoadOp>())
    diagnostic << load.getSymbolAttr() << " of type ";
  return diagnostic << operand.getType() << ", which takes "
                    << getBytes(operand) << " bytes, but target '"
                    << target.name << "' binds at most "
                    << target.maxBindingBytes;
}

static LogicalResult fitBindings(DispatchOp dispatch, const Target &target,
                                 unsigned depth) {
  packInputs(dispatch, target);
  if (dispatch.getNumOperands() > target.maxBindings)
    return emitError(dispatch.getLoc())
           << "this op needs " << dispatch.getNumOperands()
           << " buffers of different types, but target '" << target.name
           << "' binds at most " << target.maxBindings;
  Value operand = findOversizedOperand(dispatch, target);
  if (!operand)
    return success();
  uint64_t count =
      std::min(llvm::divideCeil(getBytes(operand), target.maxBindingBytes / 2),
               maxReductionParts);
  // Where the reduction spans most of a binding, strips would be slivers. A
  // transposed operand takes a grid of tiles.
  if (succeeded(cutToFitBindings(
          dispatch, std::min(count * count, maxBindingStrips), target)))
    return success();
  SmallVector<ReductionPart> parts;
  if (depth < maxSplitDepth)
    parts = splitReductions(dispatch, int64_t(count), target);
  if (parts.empty())
    return succeeded(cutToFitBindings(dispatch, maxBindingStrips, target))
               ? success()
               : refuseSize(dispatch, operand, target);
  return success(llvm::all_of(llvm::reverse(parts), [&](ReductionPart part) {
    return succeeded(fitBindings(part.dispatch, target, depth + 1));
  }));
}

/// `allFit` spares the walk to the end of a concatenation for each of its
/// parts.
static LogicalResult splitDispatch(DispatchOp dispatch, const Target &target,
                                   bool allFit) {
  SmallVector<ReductionPart> parts = splitReductions(dispatch, 1, target);
  if (parts.empty() && allFit &&
      dispatch.getNumOperands() <= target.maxBindings)
    return success();
  if (parts.empty())
    return fitBindings(dispatch, target, 0);
  DenseSet<Value> partials;
  for (auto [part, isPartial] : parts)
    if (isPartial)
      partials.insert(part.getResult(0));
  // Strips and packed inputs are ops that a scope does not hold.
  bool fits = llvm::all_of(parts, [&](ReductionPart part) {
    return part.dispatch.getNumOperands() <= target.maxBindings &&
           !findOversizedOperand(part.dispatch, target);
  });
  for (auto [part, isPartial] : llvm::reverse(parts)) {
    if (fits && !isPartial)
      createScope(part, partials);
    else if (!fits && failed(fitBindings(part, target, 0)))
      return failure();
  }
  return success();
}

/// For a dispatch that has several results, or accumulates. Outlining checks
/// the size of its bindings.
static LogicalResult checkUncut(DispatchOp dispatch, const Target &target) {
  auto refuse = [&] {
    return emitError(dispatch.getLoc(), "this dispatch cannot be cut, but ");
  };
  if (dispatch.getNumOperands() > target.maxBindings)
    return refuse() << "has " << dispatch.getNumOperands()
                    << " operands, and target '" << target.name
                    << "' binds at most " << target.maxBindings;
  int64_t most = getRules(dispatch.getSchedule()).getMaxReductionLength(target);
  for (linalg::GenericOp op : getReductions(dispatch.getBody().front())) {
    LoopNest nest(getUsedResult(op));
    if (int64_t length = nest.countIterations(nest.serial); length > most)
      return refuse() << "reduces " << length
                      << " terms, and its schedule takes at most " << most;
  }
  return success();
}

static void createSweepScopes(Block &block) {
  SmallVector<DispatchOp> lasts;
  DenseSet<Value> partials;
  for (auto dispatch : block.getOps<DispatchOp>()) {
    if (!findSweep(dispatch) || dispatch.getNumResults() != 1)
      continue;
    if (canCutIntoStrips(dispatch) && dispatch->hasOneUse() &&
        findSweep(*dispatch->user_begin()) &&
        cast<DispatchOp>(*dispatch->user_begin())
            .isDpsInput(&*dispatch->use_begin()))
      partials.insert(dispatch.getResult(0));
    else
      lasts.push_back(dispatch);
  }
  for (DispatchOp last : lasts)
    createScope(last, partials);
}

static LogicalResult splitBlock(Block &block, const Target &target) {
  for (auto dispatch : llvm::to_vector(block.getOps<DispatchOp>()))
    splitScatter(dispatch, target);
  for (auto dispatch : block.getOps<DispatchOp>())
    if (!dispatch.getBody().empty() && !canCutIntoStrips(dispatch) &&
        failed(checkUncut(dispatch, target)))
      return failure();
  // From the last, whose concatenations give the earlier ones their strides.
  SmallVector<DispatchOp> dispatches =
      llvm::filter_to_vector(block.getOps<DispatchOp>(), canCutIntoStrips);
  auto fits = [&](Value value) {
    return !isa<TensorType>(value.getType()) ||
           getBytes(value) <= target.maxBindingBytes;
  };
  bool allFit = llvm::all_of(block, [&](Operation &op) {
    return llvm::all_of(op.getOperands(), fits);
  });
  for (DispatchOp dispatch : llvm::reverse(dispatches))
    if (failed(splitDispatch(dispatch, target, allFit)))
      return failure();
  createSweepScopes(block);
  eraseDeadOps(block);
  return success();
}

namespace {
struct SplitDispatchesPass
    : snug::impl::SplitDispatchesPassBase<SplitDispatchesPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    SplitDispatchesPassBase::getDependentDialects(registry);
    registerStripDependencies(registry);
  }

  void runOnOperation() override {
    Target target = getTarget(getOperation());
    SmallVector<Block *> bodies = getBodies(getOperation());
    for (Block *body : llvm::reverse(bodies))
      if (failed(splitBlock(*body, target)))
        signalPassFailure();
  }
};
} // namespace
