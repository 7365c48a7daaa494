//===- SplitDispatches.cpp - Keep dispatches within the limits ------------===//
// A reduction that is too long becomes a chain of reductions over consecutive
// ranges, each starting from the last one's results. The order of the terms is
// kept, so this holds for any body. The dispatch is dissolved for it, and the
// pieces are fused anew.
//===----------------------------------------------------------------------===//

#include "Fusion.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Analysis/Reductions.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Passes/Dispatch.h"

namespace snug {
#define GEN_PASS_DEF_SPLITDISPATCHESPASS
#include "snug/Passes/Dispatch.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

/// A copy of `op` that runs iterations [start, start + size) of `loop`.
/// Upstream's tiling would refuse maps that are not monotonic.
static linalg::GenericOp cloneRange(OpBuilder &builder, linalg::GenericOp op,
                                    unsigned loop, int64_t start, int64_t size,
                                    ValueRange inits) {
  Location location = op.getLoc();
  AffineExpr dim = builder.getAffineDimExpr(loop);
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
  for (OpOperand &operand : op->getOpOperands()) {
    AffineMap map = op.getMatchingIndexingMap(&operand);
    SmallVector<AffineExpr> exprs(map.getResults());
    SmallVector<int64_t> offsets(exprs.size()), sizes(op.getShape(&operand));
    for (auto [expr, offset, extent] : llvm::zip_equal(exprs, offsets, sizes)) {
      if (expr == dim)
        offset = start;
      else
        expr = expr.replace(dim, dim + start);
      // Loop bounds come from the operands that a loop indexes directly.
      if (expr == dim)
        extent = size;
    }
    maps.push_back(AffineMap::get(map.getNumDims(), 0, exprs, op.getContext()));
    if (op.isDpsInit(&operand))
      continue;
    auto fold = [&](ArrayRef<int64_t> values) {
      return getAsIndexOpFoldResult(op.getContext(), values);
    };
    inputs.push_back(ArrayRef(sizes) == op.getShape(&operand)
                         ? operand.get()
                         : tensor::ExtractSliceOp::create(
                               builder, location, operand.get(), fold(offsets),
                               fold(sizes),
                               fold(SmallVector<int64_t>(sizes.size(), 1))));
  }

  auto piece = cast<linalg::GenericOp>(builder.clone(*op));
  piece.getInputsMutable().assign(inputs);
  piece.getOutputsMutable().assign(inits);
  piece.setIndexingMapsAttr(builder.getAffineMapArrayAttr(maps));
  piece.walk([&](linalg::IndexOp index) {
    if (index.getDim() != loop)
      return;
    OpBuilder inner(index->getNextNode());
    Value shifted = arith::AddIOp::create(
        inner, location, index,
        arith::ConstantIndexOp::create(inner, location, start));
    index.getResult().replaceAllUsesExcept(shifted, shifted.getDefiningOp());
  });
  return piece;
}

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

  OpBuilder builder(op);
  SmallVector<linalg::GenericOp> pieces;
  ValueRange running = op.getOutputs();
  for (int64_t start = 0; start < extent; start += step) {
    pieces.push_back(cloneRange(builder, op, loop, start,
                                std::min(step, extent - start), running));
    running = pieces.back().getResults();
  }
  op->replaceAllUsesWith(running);
  op.erase();
  for (linalg::GenericOp piece : pieces)
    splitReduction(piece, target);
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
  DenseSet<Value> reported;
  for (Operation &op : block) {
    if (!isa<DispatchOp, tensor::InsertSliceOp>(op))
      continue;
    for (Value operand : op.getOperands()) {
      auto type = cast<ShapedType>(operand.getType());
      uint64_t sizeBytes = getSizeBytes(type).value_or(~uint64_t(0));
      if (sizeBytes <= target.maxBindingBytes ||
          !reported.insert(operand).second)
        continue;
      emitError(operand.getLoc())
          << type << " takes " << sizeBytes << " bytes, but target '"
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
  if (hasSplit && failed(formDispatches(block, target)))
    return failure();
  return checkBindingSizes(block, target);
}

namespace {
struct SplitDispatchesPass
    : snug::impl::SplitDispatchesPassBase<SplitDispatchesPass> {
  void runOnOperation() override {
    Target target = getTarget(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (function.getBody().hasOneBlock() &&
          failed(splitBlock(function.front(), target)))
        signalPassFailure();
  }
};
} // namespace
