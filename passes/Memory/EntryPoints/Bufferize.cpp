//===- Bufferize.cpp - Turn the tensors between dispatches into buffers ---===//
// Earlier passes have chosen every destination. One-Shot Bufferize checks those
// choices, and makes a new buffer wherever one would destroy a tensor that is
// still needed. The arguments and results become ops first, so that it never
// sees a function boundary, where layouts would turn dynamic. It sees no loop
// or branch either: each body is bufferized alone, on the fixed buffers of its
// variables, and ends by copying the next values that were computed elsewhere.
//===----------------------------------------------------------------------===//

#include "LongConcatenations.h"

#include "Copies.h"
#include "HiddenReads.h"
#include "LongUpdates.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/Bufferize.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Analysis/Entry/EntryPoint.h"
#include "snug/Analysis/Graph/Bodies.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/Bufferization.h"
#include "snug/Format/Program.h"
#include "snug/Passes/Memory.h"
#include "snug/Passes/UploadRows.h"
#include "snug/Transforms/Rewrites.h"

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
  if (isa<func::ReturnOp, YieldOp>(op))
    return success();
  if (isa<StoreOp>(op) || isStateLoad(&op)) {
    if (!isa<func::FuncOp>(op.getParentOp()))
      return op.emitOpError("is inside a loop or a branch; run snug-import");
  } else if (!isView(&op) && !isControlFlow(&op) && !isCommand(&op) &&
             !isa<LoadOp, ExposeOp, tensor::EmptyOp, tensor::InsertSliceOp>(
                 op)) {
    return op.emitOpError("is outside any dispatch, and is not a static view");
  }
  return success(llvm::all_of(op.getResults(), [](Value result) {
    return succeeded(checkTensor(result));
  }));
}

/// Reports only the outermost loop or branch that is too deep.
static LogicalResult checkNesting(Block &block, uint32_t depth) {
  for (Operation &op : block) {
    if (!isControlFlow(&op))
      continue;
    if (depth == format::maxNestingDepth)
      return emitError(op.getLoc(), "loops and branches nest deeper than the "
                                    "limit of ")
             << depth;
    for (Region &body : op.getRegions())
      if (failed(checkNesting(body.front(), depth + 1)))
        return failure();
  }
  return success();
}

static LogicalResult checkFunction(func::FuncOp function) {
  bool valid = succeeded(checkNesting(function.front(), 0));
  for (Value argument : function.getArguments())
    valid &= succeeded(checkTensor(argument));
  for (Block *body : getBodies(function))
    for (Operation &op : *body)
      valid &= succeeded(checkOp(op));
  DenseSet<Attribute> stored;
  for (Operation &op : function.front()) {
    auto store = dyn_cast<StoreOp>(op);
    if (store ? !stored.insert(store.getSymbolAttr()).second
              : isStateLoad(&op) &&
                    stored.contains(cast<LoadOp>(op).getSymbolAttr()))
      return op.emitOpError("follows a store to its state; run snug-import");
  }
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
      if (!hasStoredResults(use.getOwner()))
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

static void viewAsTensor(OpBuilder &builder, Value tensor, Value buffer,
                         bool isWritable) {
  tensor.replaceAllUsesWith(bufferization::ToTensorOp::create(
      builder, tensor.getLoc(), tensor.getType(), buffer,
      /*restrict=*/true, isWritable));
}

static LogicalResult runOneShot(Block &block) {
  using Options = bufferization::OneShotBufferizationOptions;
  Options options;
  options.opFilter.allowOperation(
      [&](Operation *op) { return op->getBlock() == &block; });
  // Views are then settled before the writes to them, so that a conflict costs
  // a new destination, which needs no copy.
  options.analysisHeuristic = Options::AnalysisHeuristic::TopDown;
  options.bufferAlignment = 0;
  bufferization::BufferizationState state;
  if (HiddenReads hidden(block); failed(bufferization::insertTensorCopies(
          block.getParentOp(), options, state)))
    return failure();
  return bufferization::bufferizeOp(block.getParentOp(), options, state);
}

/// Returns the buffers of `lasting`, which are whole when the block ends.
static FailureOr<SmallVector<Value>> bufferizeBlock(Block &block,
                                                    ValueRange lasting) {
  IRRewriter rewriter(block.getTerminator());
  auto reader = DeliverOp::create(rewriter, block.getTerminator()->getLoc(),
                                  lasting, ValueRange());
  removeEmptyViews(block, rewriter);
  bufferizeLongConcatenations(block);
  bufferizeLongUpdates(block);
  allocateEmptyTensors(block, rewriter);
  if (failed(runOneShot(block)))
    return failure();
  // A slice that was computed in its place still bufferizes to a copy.
  for (auto copy : llvm::to_vector(block.getOps<memref::CopyOp>()))
    if (areSameView(copy.getSource(), copy.getTarget()))
      copy.erase();
  SmallVector<Value> buffers(reader.getValues());
  reader.erase();
  return buffers;
}

//===----------------------------------------------------------------------===//
// Loops and branches
//===----------------------------------------------------------------------===//

static LogicalResult lowerControlFlow(Block &block);

/// Moves `body` into `block`, on the buffers that `op` has as operands.
static LogicalResult lowerBody(DestinationStyleOpInterface op, Region &body,
                               Block &block) {
  block.getOperations().splice(block.begin(), body.front().getOperations());
  auto builder = OpBuilder::atBlockBegin(&block);
  for (OpOperand &operand : op->getOpOperands())
    viewAsTensor(builder, body.getArgument(operand.getOperandNumber()),
                 operand.get(), op.isDpsInit(&operand));
  YieldOp yield = *block.getOps<YieldOp>().begin();
  SmallVector<Value> yielded(yield.getValues());
  yield.erase();

  FailureOr<SmallVector<Value>> next = bufferizeBlock(block, yielded);
  if (failed(next))
    return failure();
  builder.setInsertionPoint(block.getTerminator());
  createParallelCopy(builder, *next, op.getDpsInits());
  return lowerControlFlow(block);
}

/// The launcher reads predicates from the arena.
static void moveToArena(OpBuilder &builder, OpOperand &predicate) {
  if (getRootBuffer(predicate.get()).getDefiningOp<LoadOp>())
    predicate.set(createCopyOf(builder, predicate.get()));
}

static LogicalResult lower(ImplicitLocOpBuilder &builder, BranchOp op) {
  moveToArena(builder, op.getInputsMutable()[0]);
  auto branch = scf::IfOp::create(
      builder, memref::LoadOp::create(builder, op.getInputs().front()),
      /*withElseRegion=*/true);
  return success(
      succeeded(lowerBody(op, op.getThenBody(), *branch.thenBlock())) &&
      succeeded(lowerBody(op, op.getElseBody(), *branch.elseBlock())));
}

static LogicalResult lower(ImplicitLocOpBuilder &builder, LoopOp op) {
  if (std::optional<uint64_t> count = op.getCount()) {
    auto bounds = llvm::map_to_vector(
        ArrayRef<int64_t>{0, int64_t(*count), 1}, [&](int64_t bound) -> Value {
          return arith::ConstantIndexOp::create(builder, bound);
        });
    auto loop = scf::ForOp::create(builder, bounds[0], bounds[1], bounds[2]);
    return lowerBody(op, op.getBody(), *loop.getBody());
  }
  OpOperand &predicate = op.getOutputsMutable()[0];
  Value home = predicate.get();
  moveToArena(builder, predicate);
  auto loop = scf::WhileOp::create(
      builder, TypeRange(), ValueRange(),
      [&](OpBuilder &inner, Location location, ValueRange) {
        scf::ConditionOp::create(
            inner, location,
            memref::LoadOp::create(inner, location, predicate.get()),
            ValueRange());
      },
      [](OpBuilder &inner, Location location, ValueRange) {
        scf::YieldOp::create(inner, location);
      });
  createParallelCopy(builder, predicate.get(), home);
  return lowerBody(op, op.getBody(), *loop.getAfterBody());
}

static LogicalResult lowerControlFlow(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (!isControlFlow(&op))
      continue;
    ImplicitLocOpBuilder builder(op.getLoc(), &op);
    auto loop = dyn_cast<LoopOp>(op);
    if (failed(loop ? lower(builder, loop)
                    : lower(builder, cast<BranchOp>(op))))
      return failure();
    op.erase();
  }
  eraseDeadOps(block);
  return success();
}

//===----------------------------------------------------------------------===//
// Entry points
//===----------------------------------------------------------------------===//

/// Keeps on `op` what the attributes of arguments or results tell the caller.
static void keepSignature(Operation *op, ArrayAttr attributes) {
  if (!attributes)
    return;
  SmallVector<Attribute> tensors;
  bool saysAnything = false;
  for (auto all : attributes.getAsRange<DictionaryAttr>()) {
    auto kept = llvm::filter_to_vector(all, [](NamedAttribute attribute) {
      return llvm::is_contained({attr::tensorName, attr::isUnsigned.name,
                                 attr::dims.name, attr::holdsSizes},
                                attribute.getName().getValue());
    });
    saysAnything |= !kept.empty();
    tensors.push_back(DictionaryAttr::get(op->getContext(), kept));
  }
  if (saysAnything)
    attr::signature.set(op, ArrayAttr::get(op->getContext(), tensors));
}

/// Returns the buffers of the inputs that the caller only lends.
static SmallVector<Value> receiveArguments(func::FuncOp function,
                                           OpBuilder &builder) {
  SmallVector<Value> inputs, lent;
  for (Value argument : function.getArguments())
    inputs.push_back(createBufferLike(builder, argument));
  keepSignature(ReceiveOp::create(builder, function.getLoc(), inputs),
                function.getArgAttrsAttr());
  for (auto [argument, input] : llvm::zip(function.getArguments(), inputs)) {
    viewAsTensor(builder, argument, input, isDonated(argument));
    if (!isDonated(argument))
      lent.push_back(input);
  }
  function.front().eraseArguments(0, inputs.size());
  function.setType(builder.getFunctionType({}, {}));
  function.removeArgAttrsAttr();
  function.removeResAttrsAttr();
  return lent;
}

/// Gives each state one buffer, writable if the block stores it. Returns the
/// buffer for each store.
static SmallVector<Value> loadStates(Block &block, OpBuilder &builder) {
  DenseMap<Attribute, Value> tensors;
  auto getTensor = [&](FlatSymbolRefAttr state, Value like, bool isWritable) {
    Value &tensor = tensors[state];
    auto type = cast<ShapedType>(like.getType());
    if (!tensor)
      tensor = bufferization::ToTensorOp::create(
          builder, like.getLoc(), type,
          LoadOp::create(
              builder, like.getLoc(),
              MemRefType::get(type.getShape(), type.getElementType()),
              state.getValue(), /*is_state=*/true),
          /*restrict=*/true, isWritable);
    return tensor.getDefiningOp<bufferization::ToTensorOp>();
  };
  SmallVector<LoadOp> loads =
      llvm::filter_to_vector(block.getOps<LoadOp>(), isStateLoad);
  SmallVector<Value> buffers;
  for (auto store : block.getOps<StoreOp>())
    buffers.push_back(
        getTensor(store.getSymbolAttr(), store.getValue(), true).getBuffer());
  for (LoadOp load : loads)
    load.replaceAllUsesWith(
        getTensor(load.getSymbolAttr(), load, false).getResult());
  return buffers;
}

static LogicalResult bufferize(func::FuncOp function) {
  if (!function.getBody().hasOneBlock() ||
      !isa<func::ReturnOp>(function.front().back()))
    return function.emitError("an entry point needs one block that returns");
  inlineScratchScopes(function);
  // For pipelines that lack snug-upload-rows. A budget has chosen its own rows.
  if (!attr::budget.isOn(function->getParentOp()))
    uploadRows(function);
  eraseDeadOps(getBodies(function));
  if (failed(checkFunction(function)))
    return failure();

  Block &block = function.front();
  auto builder = OpBuilder::atBlockBegin(&block);
  ArrayAttr resultAttributes = function.getResAttrsAttr();
  SmallVector<Value> lent = receiveArguments(function, builder);
  SmallVector<Value> states = loadStates(block, builder);

  Operation *terminator = block.getTerminator();
  size_t resultCount = terminator->getNumOperands();
  SmallVector<Value> lasting(terminator->getOperands());
  terminator->setOperands({});
  for (auto store : llvm::to_vector(block.getOps<StoreOp>())) {
    lasting.push_back(store.getValue());
    store.erase();
  }
  for (auto expose : block.getOps<ExposeOp>())
    lasting.push_back(expose.getValue());
  FailureOr<SmallVector<Value>> buffers = bufferizeBlock(block, lasting);
  if (failed(buffers))
    return failure();

  builder.setInsertionPoint(terminator);
  auto results = MutableArrayRef(*buffers).take_front(resultCount);
  // Ahead of the stores, which may overwrite a state that is returned.
  for (Value &result : results)
    if (isStateLoad(getRootBuffer(result).getDefiningOp()))
      result = createCopyOf(builder, result);
  createParallelCopy(
      builder, ArrayRef(*buffers).slice(resultCount, states.size()), states);
  keepSignature(DeliverOp::create(builder, terminator->getLoc(), results, lent),
                resultAttributes);
  return lowerControlFlow(block);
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
