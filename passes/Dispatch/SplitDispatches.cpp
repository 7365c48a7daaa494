//===- SplitDispatches.cpp - Keep dispatches within the limits ------------===//
// A reduction that is too long becomes a chain of reductions over consecutive
// ranges, each starting from the last one's results. The order of the terms is
// kept, so this holds for any body. The dispatch is dissolved for it, and the
// pieces are fused anew. Their partial results are the scratch of a
// `snug.temp`.
//===----------------------------------------------------------------------===//

#include "Fusion.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Analysis/Bodies.h"
#include "snug/Analysis/Reductions.h"
#include "snug/Analysis/Slices.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Passes/Dispatch.h"
#include "snug/Passes/Rewrites.h"

namespace snug {
#define GEN_PASS_DEF_SPLITDISPATCHESPASS
#include "snug/Passes/Dispatch.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

/// Marks the parts before the last, while they are fused anew.
constexpr llvm::StringLiteral partialAttrName = "snug.partial";

/// How many times too long the reduction is for one dispatch, rounded up.
static int64_t getExcess(linalg::GenericOp op, const Target &target) {
  LoopNest nest(getUsedResult(op));
  return llvm::divideCeil(
      nest.countIterations(nest.serial),
      getMaxReductionLength(chooseSchedule(op, target), target));
}

static void splitReduction(linalg::GenericOp op, const Target &target) {
  int64_t excess = getExcess(op, target);
  if (excess <= 1)
    return;
  LoopNest nest(getUsedResult(op));
  unsigned loop = nest.serial.front();
  int64_t extent = nest.extents[loop];
  int64_t step = llvm::divideCeil(extent, excess);
  SmallVector<int64_t> sizes(extent / step, step);
  if (extent % step != 0)
    sizes.push_back(extent % step);

  SmallVector<linalg::GenericOp> parts = splitLoop(op, loop, sizes);
  op.erase();
  for (linalg::GenericOp part : llvm::drop_end(parts))
    part->setAttr(partialAttrName, UnitAttr::get(part.getContext()));
  for (linalg::GenericOp part : parts)
    splitReduction(part, target);
}

static bool isPartial(Value value) {
  auto dispatch = value.getDefiningOp<DispatchOp>();
  if (!dispatch || dispatch.getBody().empty())
    return false;
  Operation *last = dispatch.getYieldedValues().front().getDefiningOp();
  return last && last->hasAttr(partialAttrName);
}

/// Puts `last` in a scope whose scratch holds the partial results before it.
static void createScope(DispatchOp last) {
  Value result = last.getResult(0);
  Slice chain(result, [&](Value value) {
    return value != result && !isPartial(value);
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

static void createScopes(Block &block) {
  for (auto dispatch : llvm::to_vector(block.getOps<DispatchOp>()))
    if (dispatch.getNumResults() == 1 && !isPartial(dispatch.getResult(0)))
      createScope(dispatch);
  block.walk([](linalg::GenericOp op) { op->removeAttr(partialAttrName); });
  eraseDeadOps(block);
}

static void dissolve(DispatchOp dispatch) {
  IRRewriter rewriter(dispatch);
  Block &body = dispatch.getBody().front();
  Operation *yield = body.getTerminator();
  rewriter.inlineBlockBefore(&body, dispatch, dispatch.getInputs());
  rewriter.replaceOp(dispatch, yield->getOperands());
  rewriter.eraseOp(yield);
}

static LogicalResult checkBindingSizes(Block &block, const Target &target) {
  DenseSet<std::pair<Location, Type>> reported;
  for (Operation &op : block) {
    if (!isa<DispatchOp, tensor::InsertSliceOp, StoreOp>(op))
      continue;
    for (Value operand : op.getOperands()) {
      auto type = cast<ShapedType>(operand.getType());
      uint64_t sizeBytes = getSizeBytes(type).value_or(~uint64_t(0));
      if (sizeBytes <= target.maxBindingBytes ||
          !reported.insert({operand.getLoc(), type}).second)
        continue;
      InFlightDiagnostic diagnostic = emitError(operand.getLoc());
      if (auto load = operand.getDefiningOp<LoadOp>())
        diagnostic << load.getSymbolAttr() << " of type ";
      diagnostic << type << " takes " << sizeBytes << " bytes, but target '"
                 << target.name << "' binds at most " << target.maxBindingBytes;
    }
  }
  return success(reported.empty());
}

static LogicalResult splitBlock(Block &block, const Target &target) {
  bool hasSplit = false;
  for (auto dispatch : llvm::to_vector(block.getOps<DispatchOp>())) {
    if (dispatch.getBody().empty() || !dispatch.hasPureTensorSemantics())
      continue;
    auto reductions = getReductions(dispatch.getBody().front());
    if (llvm::all_of(reductions, [&](linalg::GenericOp op) {
          return getExcess(op, target) <= 1;
        }))
      continue;
    dissolve(dispatch);
    for (linalg::GenericOp op : reductions)
      splitReduction(op, target);
    hasSplit = true;
  }
  if ((hasSplit && failed(formDispatches(block, target))) ||
      failed(checkBindingSizes(block, target)))
    return failure();
  if (hasSplit)
    createScopes(block);
  return success();
}

namespace {
struct SplitDispatchesPass
    : snug::impl::SplitDispatchesPassBase<SplitDispatchesPass> {
  void runOnOperation() override {
    Target target = getTarget(getOperation());
    SmallVector<Block *> bodies = getBodies(getOperation());
    for (Block *body : llvm::reverse(bodies))
      if (failed(splitBlock(*body, target)))
        signalPassFailure();
  }
};
} // namespace
