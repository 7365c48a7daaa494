//===- UploadRows.cpp - Upload the rows that a gather selects -------------===//
// The leading indices of a gather choose a row. If they depend on only some of
// the loops, there is one row for each iteration of those, and the kernel can
// find it by its position. A gather from a tensor that the dispatch computes
// element by element, as it does a compressed table, is first moved through
// that work, so that it reads the stored tables themselves.
//===----------------------------------------------------------------------===//

#include "snug/Passes/UploadRows.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Graph/UpdateChain.h"
#include "snug/Analysis/Index/Reductions.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Passes/Dispatch.h"
#include "snug/Transforms/Rewrites.h"

namespace snug {
#define GEN_PASS_DEF_UPLOADROWSPASS
#include "snug/Passes/Dispatch.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

static bool isStreamed(Value tensor, SymbolTableCollection &symbols) {
  tensor = skipReshapes(tensor);
  if (auto argument = dyn_cast<BlockArgument>(tensor)) {
    Operation *op = argument.getOwner()->getParentOp();
    if (!isControlFlow(op))
      return false;
    OpOperand &operand = op->getOpOperand(argument.getArgNumber());
    return !cast<DestinationStyleOpInterface>(op).isDpsInit(&operand) &&
           isStreamed(operand.get(), symbols);
  }
  auto load = tensor.getDefiningOp<LoadOp>();
  return isConstantLoad(load) &&
         attr::streamed.isOn(
             symbols.lookupNearestSymbolFrom(load, load.getSymbolAttr()));
}

static Subgraph traceToArguments(Value value) {
  return {value, [](Value) { return false; }};
}

/// Those that are directly in a generic of `body`, in order.
static SmallVector<tensor::ExtractOp> getGathers(Block &body) {
  SmallVector<tensor::ExtractOp> gathers;
  for (auto op : body.getOps<linalg::GenericOp>())
    llvm::append_range(gathers, op.getBody()->getOps<tensor::ExtractOp>());
  return gathers;
}

static void moveGathers(Block &body, ArrayRef<BlockArgument> tables) {
  auto move = [&](tensor::ExtractOp gather) {
    return llvm::any_of(traceToArguments(gather.getTensor()).inputs,
                        [&](Value input) {
                          return llvm::is_contained(tables, input);
                        }) &&
           moveGather(gather);
  };
  while (llvm::any_of(getGathers(body), move))
    eraseDeadOps(body);
}

//===----------------------------------------------------------------------===//
// Choosing rows
//===----------------------------------------------------------------------===//

namespace {
/// The first `rank` indices of a gather choose among `count` rows.
struct Selection {
  size_t rank = 0;
  /// Those that the indices depend on, and their extents.
  SmallVector<unsigned> loops;
  SmallVector<int64_t> extents;
  int64_t count = 1;
  /// Of the rows and their numbers.
  uint64_t sizeBytes = 0;
};
} // namespace

static Subgraph traceInGeneric(Value value, linalg::GenericOp op) {
  return {value,
          [&](Value used) { return used.getParentBlock() != op.getBody(); }};
}

/// Fails if `index` cannot be computed ahead of `op`, by an elementwise kernel.
static LogicalResult addLoops(Value index, linalg::GenericOp op,
                              llvm::SmallBitVector &loops) {
  Subgraph subgraph = traceInGeneric(index, op);
  for (Operation *step : subgraph.ops)
    step->walk([&](linalg::IndexOp loop) { loops.set(loop.getDim()); });
  for (Value input : subgraph.inputs) {
    if (input.getParentBlock() == op.getBody()) {
      OpOperand *operand = op.getMatchingOpOperand(cast<BlockArgument>(input));
      if (op.isDpsInit(operand))
        return failure();
      for (unsigned loop : llvm::seq(op.getNumLoops()))
        if (op.getMatchingIndexingMap(operand).isFunctionOfDim(loop))
          loops.set(loop);
      input = operand->get();
    }
    // Any other schedule was chosen for that reduction, and needs it.
    if (cast<DispatchOp>(op->getParentOp()).getSchedule() !=
            Schedule::Elementwise &&
        llvm::any_of(traceToArguments(input).ops, isReduction))
      return failure();
  }
  return success();
}

/// The rows that take the fewest bytes.
static std::optional<Selection> chooseRows(tensor::ExtractOp gather) {
  auto op = cast<linalg::GenericOp>(gather->getParentOp());
  ArrayRef<int64_t> shape = getShape(gather.getTensor());
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  llvm::SmallBitVector loops(op.getNumLoops());
  std::optional<Selection> best;
  for (size_t rank = 1; rank <= shape.size(); ++rank) {
    if (failed(addLoops(gather.getIndices()[rank - 1], op, loops)) ||
        ShapedType::getNumElements(shape.take_front(rank)) > INT32_MAX)
      break;
    Selection rows{rank};
    for (unsigned loop : loops.set_bits()) {
      rows.loops.push_back(loop);
      rows.extents.push_back(extents[loop]);
    }
    rows.count = ShapedType::getNumElements(rows.extents);
    uint64_t rowBytes = ShapedType::getNumElements(shape.drop_front(rank)) *
                        getElementBytes(gather.getType());
    rows.sizeBytes = llvm::SaturatingMultiply<uint64_t>(
        rows.count, rowBytes + sizeof(int32_t));
    if (rows.count != 0 && (!best || rows.sizeBytes < best->sizeBytes))
      best = rows;
  }
  return best;
}

/// Whether `table` is only gathered from, for fewer bytes than it has.
static bool isWorthRows(BlockArgument table) {
  uint64_t sizeBytes = 0;
  for (Operation *user : table.getUsers()) {
    auto gather = dyn_cast<tensor::ExtractOp>(user);
    if (!gather || !isa<linalg::GenericOp>(user->getParentOp()) ||
        user->getParentOp()->getBlock() != table.getOwner())
      return false;
    std::optional<Selection> rows = chooseRows(gather);
    if (!rows)
      return false;
    sizeBytes = llvm::SaturatingAdd(sizeBytes, rows->sizeBytes);
  }
  return sizeBytes != 0 &&
         sizeBytes < getSizeBytes(cast<ShapedType>(table.getType()));
}

//===----------------------------------------------------------------------===//
// Rewriting
//===----------------------------------------------------------------------===//

/// The `tensor<Nxi32>` of the rows' numbers, in the body of the same dispatch.
static Value createNumbers(tensor::ExtractOp gather, const Selection &rows) {
  auto op = cast<linalg::GenericOp>(gather->getParentOp());
  ImplicitLocOpBuilder builder(gather.getLoc(), gather);
  Value number = arith::IndexCastOp::create(
      builder, builder.getI32Type(),
      createRowNumber(builder, gather.getIndices().take_front(rows.rank),
                      getShape(gather.getTensor()).take_front(rows.rank)));
  Subgraph subgraph = traceInGeneric(number, op);

  llvm::SmallBitVector dropped(op.getNumLoops(), true);
  for (unsigned loop : rows.loops)
    dropped.reset(loop);
  SmallVector<Value> elements, inputs;
  SmallVector<AffineMap> maps;
  for (OpOperand *operand : op.getDpsInputOperands()) {
    BlockArgument element = op.getMatchingBlockArgument(operand);
    if (!llvm::is_contained(subgraph.inputs, element))
      continue;
    elements.push_back(element);
    inputs.push_back(operand->get());
    maps.push_back(compressDims(op.getMatchingIndexingMap(operand), dropped));
  }
  builder.setInsertionPoint(op);
  Value numbers =
      createElementwise(builder, rows.extents, number.getType(), inputs, maps,
                        [&](ImplicitLocOpBuilder &body, ValueRange values) {
                          IRMapping mapping;
                          mapping.map(elements, values);
                          return subgraph.clone(body, mapping);
                        });
  numbers.getDefiningOp()->walk([&](linalg::IndexOp loop) {
    loop.setDim(llvm::find(rows.loops, loop.getDim()) - rows.loops.begin());
  });
  return createReshape(builder, gather.getLoc(), numbers, rows.count);
}

/// A dispatch before `dispatch` that stores `value`, of its body.
static Value computeAhead(DispatchOp dispatch, Value value) {
  Subgraph subgraph = traceToArguments(value);
  auto inputs = llvm::map_to_vector(subgraph.inputs, [&](Value argument) {
    return dispatch->getOperand(cast<BlockArgument>(argument).getArgNumber());
  });
  ImplicitLocOpBuilder builder(dispatch.getLoc(), dispatch);
  auto ahead = DispatchOp::create(builder, Schedule::Elementwise, inputs,
                                  createEmptyLike(builder, value));
  IRMapping mapping;
  mapping.map(subgraph.inputs, ahead.getBody().getArguments());
  builder.setInsertionPointToEnd(&ahead.getBody().front());
  YieldOp::create(builder, subgraph.clone(builder, mapping));
  return ahead.getResult(0);
}

static void readUploadedRows(DispatchOp dispatch, tensor::ExtractOp gather) {
  Selection rows = *chooseRows(gather);
  auto table = cast<BlockArgument>(gather.getTensor());
  ArrayRef<int64_t> row = getShape(table).drop_front(rows.rank);
  Value numbers = computeAhead(dispatch, createNumbers(gather, rows));
  ImplicitLocOpBuilder ahead(dispatch.getLoc(), dispatch);
  Value empty = tensor::EmptyOp::create(
      ahead, ArrayRef{rows.count, ShapedType::getNumElements(row)},
      gather.getType());
  Value uploaded = UploadOp::create(ahead, empty.getType(),
                                    dispatch->getOperand(table.getArgNumber()),
                                    numbers, empty)
                       .getResult();
  dispatch.getInputsMutable().append(uploaded);

  ImplicitLocOpBuilder builder(gather.getLoc(), gather->getParentOp());
  SmallVector<int64_t> shape = rows.extents;
  llvm::append_range(shape, row);
  Value source = createReshape(
      builder, gather.getLoc(),
      table.getOwner()->addArgument(uploaded.getType(), gather.getLoc()),
      shape);
  builder.setInsertionPoint(gather);
  SmallVector<Value> indices;
  for (unsigned loop : rows.loops)
    indices.push_back(linalg::IndexOp::create(builder, loop));
  llvm::append_range(indices, gather.getIndices().drop_front(rows.rank));
  gather.getTensorMutable().assign(source);
  gather.getIndicesMutable().assign(indices);
}

static void eraseUnusedInputs(DispatchOp dispatch) {
  Block &body = dispatch.getBody().front();
  for (auto op : body.getOps<linalg::GenericOp>())
    eraseDeadOps(*op.getBody());
  eraseDeadOps(body);
  for (unsigned input : llvm::reverse(llvm::seq(body.getNumArguments()))) {
    if (!body.getArgument(input).use_empty())
      continue;
    if (std::optional<uint32_t> overwritten = dispatch.getOverwrites();
        overwritten >= input)
      dispatch.setOverwrites(overwritten == input
                                 ? std::nullopt
                                 : std::optional(*overwritten - 1));
    body.eraseArgument(input);
    dispatch.getInputsMutable().erase(input);
  }
}

/// Whether it has separated any. If not, the body may still have changed.
static bool separateRows(DispatchOp dispatch, const Target &target,
                         SymbolTableCollection &symbols) {
  Block &body = dispatch.getBody().front();
  SmallVector<BlockArgument> tables;
  for (auto [input, argument] :
       llvm::zip_equal(dispatch.getInputs(), body.getArguments()))
    if (isStreamed(input, symbols))
      tables.push_back(argument);
  moveGathers(body, tables);

  // The rows of each gather take a binding.
  size_t bindingCount = dispatch.getNumOperands();
  llvm::erase_if(tables, [&](BlockArgument table) {
    size_t wanted = bindingCount - 1 + table.getNumUses();
    if (wanted > target.maxBindings || !isWorthRows(table))
      return true;
    bindingCount = wanted;
    return false;
  });
  for (tensor::ExtractOp gather : getGathers(body))
    if (llvm::is_contained(tables, gather.getTensor()))
      readUploadedRows(dispatch, gather);
  eraseUnusedInputs(dispatch);
  return !tables.empty();
}

static void separateRowUploads(Block &body, const Target &target) {
  // An upload may yet become a kernel, with a table, numbers and rows.
  if (target.maxBindings < 3)
    return;
  SymbolTableCollection symbols;
  for (auto dispatch : llvm::to_vector(body.getOps<DispatchOp>())) {
    if (dispatch.getBody().empty() || dispatch.accumulates() ||
        !dispatch.hasPureTensorSemantics() ||
        getGathers(dispatch.getBody().front()).empty() ||
        llvm::none_of(dispatch.getInputs(),
                      [&](Value input) { return isStreamed(input, symbols); }))
      continue;
    IRRewriter rewriter(dispatch);
    auto trial = cast<DispatchOp>(rewriter.clone(*dispatch));
    if (separateRows(trial, target, symbols))
      rewriter.replaceOp(dispatch, trial);
    else
      trial.erase();
  }
}

void snug::uploadRows(func::FuncOp function) {
  Target target = getTarget(function);
  for (Block *body : getBodies(function))
    separateRowUploads(*body, target);
}

namespace {
struct UploadRowsPass : snug::impl::UploadRowsPassBase<UploadRowsPass> {
  void runOnOperation() override {
    inlineScratchScopes(getOperation());
    llvm::for_each(getOperation().getOps<func::FuncOp>(), uploadRows);
  }
};
} // namespace
