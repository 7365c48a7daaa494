//===- Bufferize.cpp - Turn the tensors between dispatches into buffers ---===//
// Earlier passes have chosen every destination. One-Shot Bufferize checks those
// choices, and makes a new buffer wherever one would destroy a tensor that is
// still needed. The arguments and results become ops first, so that it never
// sees a function boundary, where layouts would turn dynamic.
//===----------------------------------------------------------------------===//

#include "LongConcatenations.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Analysis/EntryPoint.h"
#include "snug/Analysis/Slices.h"
#include "snug/Analysis/StaticLayout.h"
#include "snug/Dialect/Bufferization.h"
#include "snug/Passes/Memory.h"

namespace snug {
#define GEN_PASS_DEF_BUFFERIZEPASS
#include "snug/Passes/Memory.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

static bool isView(Operation *op) {
  return isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp,
             tensor::ExtractSliceOp>(op);
}

static LogicalResult checkTensor(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type || !type.hasStaticShape() || type.getEncoding() ||
      !type.getElementType().isIntOrIndexOrFloat())
    return emitError(value.getLoc(), "cannot bufferize ")
           << value.getType() << ", which is not a static tensor of numbers";
  if (!getSizeBytes(type))
    return emitError(value.getLoc()) << type << " takes 2^63 bytes or more";
  return success();
}

static LogicalResult checkOp(Operation &op) {
  if (isa<func::ReturnOp>(op))
    return success();
  if (!isView(&op) &&
      !isa<DispatchOp, LoadOp, tensor::EmptyOp, tensor::InsertSliceOp>(op))
    return op.emitOpError("is outside any dispatch, and is not a static view");
  return success(llvm::all_of(op.getResults(), [](Value result) {
    return succeeded(checkTensor(result));
  }));
}

static LogicalResult checkFunction(func::FuncOp function) {
  bool valid = true;
  for (Value argument : function.getArguments())
    valid &= succeeded(checkTensor(argument));
  for (Operation &op : function.front())
    valid &= succeeded(checkOp(op));
  return success(valid);
}

static bool hasNoElements(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getNumElements() == 0;
}

/// Upstream would give views without elements dynamic strides.
static void removeEmptyViews(Block &block, IRRewriter &rewriter) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    rewriter.setInsertionPoint(&op);
    auto insert = dyn_cast<tensor::InsertSliceOp>(op);
    if (insert && hasNoElements(insert.getSource()))
      rewriter.replaceOp(insert, insert.getDest());
    else if (isView(&op) && hasNoElements(op.getResult(0)))
      rewriter.replaceOpWithNewOp<tensor::EmptyOp>(
          &op, op.getResult(0).getType(), ValueRange());
  }
}

static Value createAllocation(OpBuilder &builder, tensor::EmptyOp empty) {
  return bufferization::AllocTensorOp::create(builder, empty.getLoc(),
                                              empty.getType(), ValueRange());
}

/// Gives each dispatch its own allocation even if CSE has merged the empty
/// tensors, since sharing one would join the lifetimes of unrelated results.
static void allocateEmptyTensors(Block &block, IRRewriter &rewriter) {
  for (auto empty : llvm::to_vector(block.getOps<tensor::EmptyOp>())) {
    for (OpOperand &use : llvm::make_early_inc_range(empty->getUses())) {
      if (!isa<DispatchOp>(use.getOwner()))
        continue;
      rewriter.setInsertionPoint(use.getOwner());
      use.set(createAllocation(rewriter, empty));
    }
    rewriter.setInsertionPoint(empty);
    if (empty->use_empty())
      rewriter.eraseOp(empty);
    else
      rewriter.replaceOp(empty, createAllocation(rewriter, empty));
  }
}

static void replaceSignature(func::FuncOp function, IRRewriter &rewriter) {
  Block &block = function.front();
  rewriter.setInsertionPointToStart(&block);
  SmallVector<Value> inputs;
  for (Value argument : block.getArguments()) {
    auto type = cast<ShapedType>(argument.getType());
    inputs.push_back(memref::AllocOp::create(
        rewriter, argument.getLoc(),
        MemRefType::get(type.getShape(), type.getElementType())));
  }
  ReceiveOp::create(rewriter, function.getLoc(), inputs);
  for (auto [argument, input] : llvm::zip(block.getArguments(), inputs))
    argument.replaceAllUsesWith(bufferization::ToTensorOp::create(
        rewriter, argument.getLoc(), argument.getType(), input,
        /*restrict=*/true, /*writable=*/false));

  Operation *terminator = block.getTerminator();
  rewriter.setInsertionPoint(terminator);
  DeliverOp::create(rewriter, terminator->getLoc(), terminator->getOperands(),
                    inputs);
  terminator->setOperands({});
  block.eraseArguments(0, block.getNumArguments());
  function.setType(rewriter.getFunctionType({}, {}));
  function.removeArgAttrsAttr();
  function.removeResAttrsAttr();
}

static LogicalResult runOneShot(func::FuncOp function) {
  using Options = bufferization::OneShotBufferizationOptions;
  Options options;
  options.opFilter.allowOperation(
      [&](Operation *op) { return op->getParentOp() == function; });
  // Views are then settled before the writes to them, so that a conflict costs
  // a new destination, which needs no copy.
  options.analysisHeuristic = Options::AnalysisHeuristic::TopDown;
  options.bufferAlignment = 0;
  bufferization::BufferizationState state;
  return bufferization::runOneShotBufferize(function, options, state);
}

/// A slice that was computed in its place still bufferizes to a copy.
static void eraseSelfCopies(Block &block) {
  for (auto copy : llvm::to_vector(block.getOps<memref::CopyOp>())) {
    std::optional<StaticLayout> layout =
        getStaticLayout(cast<MemRefType>(copy.getSource().getType()));
    if (getRootBuffer(copy.getSource()) == getRootBuffer(copy.getTarget()) &&
        layout &&
        layout == getStaticLayout(cast<MemRefType>(copy.getTarget().getType())))
      copy.erase();
  }
}

static LogicalResult bufferize(func::FuncOp function) {
  if (!function.getBody().hasOneBlock() ||
      !isa<func::ReturnOp>(function.front().back()))
    return function.emitError("an entry point needs one block that returns");
  Block &block = function.front();
  eraseDeadOps(block);
  if (failed(checkFunction(function)))
    return failure();
  IRRewriter rewriter(function.getContext());
  removeEmptyViews(block, rewriter);
  bufferizeLongConcatenations(block);
  allocateEmptyTensors(block, rewriter);
  replaceSignature(function, rewriter);
  if (failed(runOneShot(function)))
    return failure();
  eraseSelfCopies(block);
  eraseDeadOps(block);
  return success();
}

namespace {
struct Bufferize : snug::impl::BufferizePassBase<Bufferize> {
  void getDependentDialects(DialectRegistry &registry) const override {
    BufferizePassBase::getDependentDialects(registry);
    // A plugin loaded for its passes alone has had no registry to add them to.
    registerBufferizationModels(registry);
  }

  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (function.isPublic() && !isEntryPoint(function) &&
          failed(bufferize(function)))
        signalPassFailure();
  }
};
} // namespace
