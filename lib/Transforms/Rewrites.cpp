//===- Rewrites.cpp - Rewrites that several stages use --------------------===//

#include "snug/Transforms/Rewrites.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/Snug.h"
#include "snug/Transforms/Scalar/ArithValue.h"

using namespace mlir;
using namespace snug;

void snug::foldAndMerge(Operation *op, RewritePatternSet patterns) {
  // IR that has not reached a fixed point is still right.
  (void)applyPatternsGreedily(op, std::move(patterns),
                              GreedyRewriteConfig().setUseTopDownTraversal());
  IRRewriter rewriter(op->getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, op);
}

Value snug::createLoad(OpBuilder &builder, Location location,
                       ConstantOp constant) {
  return LoadOp::create(builder, location, constant.getType(),
                        constant.getSymName());
}

Value snug::createEmptyLike(OpBuilder &builder, Value tensor) {
  return tensor::EmptyOp::create(builder, tensor.getLoc(), getShape(tensor),
                                 getElementTypeOrSelf(tensor));
}

Value snug::createReshape(OpBuilder &builder, Location location, Value tensor,
                          ArrayRef<int64_t> shape) {
  ArrayRef<int64_t> oldShape = getShape(tensor);
  if (oldShape == shape)
    return tensor;
  // A single element goes through rank 0, which has no groups.
  bool isSingle = countElements(tensor) == 1;
  auto groupAll = [&](size_t rank) {
    return SmallVector<ReassociationIndices>(
        isSingle ? 0 : 1, llvm::to_vector<2>(llvm::seq<int64_t>(rank)));
  };
  size_t flatRank = isSingle ? 0 : 1;
  if (oldShape.size() != flatRank)
    tensor = tensor::CollapseShapeOp::create(builder, location, tensor,
                                             groupAll(oldShape.size()));
  if (shape.size() != flatRank)
    tensor = tensor::ExpandShapeOp::create(
        builder, location,
        RankedTensorType::get(shape, getElementTypeOrSelf(tensor)), tensor,
        groupAll(shape.size()));
  return tensor;
}

Value snug::padWithZeros(ImplicitLocOpBuilder &builder, Value tensor,
                         unsigned axis, int64_t length) {
  ArrayRef<int64_t> shape = getShape(tensor);
  if (shape[axis] == length)
    return tensor;
  SmallVector<OpFoldResult> low(shape.size(), builder.getIndexAttr(0));
  SmallVector<OpFoldResult> high = low;
  high[axis] = builder.getIndexAttr(length - shape[axis]);
  Value zero = arith::ConstantOp::create(
      builder, builder.getZeroAttr(getElementTypeOrSelf(tensor)));
  return tensor::PadOp::create(builder, Type(), tensor, low, high, zero);
}

Value snug::sliceAxis(ImplicitLocOpBuilder &builder, Value tensor,
                      unsigned axis, int64_t start, int64_t length) {
  SmallVector<int64_t> sizes(getShape(tensor)), offsets(sizes.size());
  if (sizes[axis] == length)
    return tensor;
  offsets[axis] = start;
  sizes[axis] = length;
  return createSlice<tensor::ExtractSliceOp>(builder, builder.getLoc(), offsets,
                                             sizes, tensor);
}

/// For a reshape to `rank` dimensions, of which `axis` stands for two.
static SmallVector<ReassociationIndices> pairAxes(int64_t rank, unsigned axis) {
  SmallVector<ReassociationIndices> groups;
  for (int64_t dim : llvm::seq(rank))
    groups.push_back({dim + (dim > axis)});
  groups[axis].push_back(axis + 1);
  return groups;
}

Value snug::splitAxis(ImplicitLocOpBuilder &builder, Value tensor,
                      unsigned axis, int64_t inner) {
  auto type = cast<RankedTensorType>(tensor.getType());
  SmallVector<int64_t> shape(type.getShape());
  shape[axis] /= inner;
  shape.insert(&shape[axis] + 1, inner);
  return tensor::ExpandShapeOp::create(builder, type.clone(shape), tensor,
                                       pairAxes(type.getRank(), axis));
}

Value snug::joinAxes(ImplicitLocOpBuilder &builder, Value tensor,
                     unsigned axis) {
  return tensor::CollapseShapeOp::create(
      builder, tensor, pairAxes(std::ssize(getShape(tensor)) - 1, axis));
}

Value snug::createElementwise(
    ImplicitLocOpBuilder &builder, ArrayRef<int64_t> shape, Type element,
    ValueRange inputs, SmallVector<AffineMap> maps,
    function_ref<Value(ImplicitLocOpBuilder &, ValueRange)> compute) {
  Value empty = tensor::EmptyOp::create(builder, shape, element);
  maps.push_back(builder.getMultiDimIdentityMap(shape.size()));
  auto buildBody = [&](OpBuilder &inner, Location location, ValueRange values) {
    ImplicitLocOpBuilder body(location, inner);
    linalg::YieldOp::create(body, compute(body, values));
  };
  return linalg::GenericOp::create(
             builder, empty.getType(), inputs, empty, maps,
             SmallVector<utils::IteratorType>(shape.size(),
                                              utils::IteratorType::parallel),
             buildBody)
      .getResult(0);
}

BlockArgument snug::appendInput(linalg::GenericOp op, Value input,
                                AffineMap map) {
  unsigned position = op.getNumDpsInputs();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.insert(maps.begin() + position, map);
  op.getInputsMutable().append(input);
  op.setIndexingMapsAttr(Builder(op).getAffineMapArrayAttr(maps));
  return op.getBody()->insertArgument(position, getElementTypeOrSelf(input),
                                      input.getLoc());
}

Value snug::mapElements(ImplicitLocOpBuilder &builder, Value tensor,
                        Type element,
                        function_ref<ArithValue(ArithValue)> compute) {
  ArrayRef<int64_t> shape = getShape(tensor);
  return createElementwise(
      builder, shape, element, tensor,
      {builder.getMultiDimIdentityMap(shape.size())},
      [&](ImplicitLocOpBuilder &body, ValueRange values) -> Value {
        return compute({body, values.front()});
      });
}

Value snug::createRowNumber(ImplicitLocOpBuilder &builder, ValueRange indices,
                            ArrayRef<int64_t> extents) {
  auto constant = [&](int64_t value) {
    return arith::ConstantIndexOp::create(builder, value);
  };
  Value row = constant(0);
  for (auto [index, extent] : llvm::zip_equal(indices, extents)) {
    Value clamped = arith::MinSIOp::create(
        builder, arith::MaxSIOp::create(builder, index, constant(0)),
        constant(extent - 1));
    row = builder.createOrFold<arith::AddIOp>(
        builder.createOrFold<arith::MulIOp>(row, constant(extent)), clamped);
  }
  return row;
}

/// The outputs whose running values `result` depends on, itself included.
static llvm::SmallBitVector findNeededOutputs(linalg::GenericOp op,
                                              unsigned result) {
  Block *body = op.getBody();
  llvm::SmallBitVector needed(op.getNumResults());
  needed.set(result);
  for (SmallVector<unsigned> pending = {result}; !pending.empty();) {
    Subgraph subgraph(
        body->getTerminator()->getOperand(pending.pop_back_val()),
        [&](Value value) { return value.getParentBlock() != body; });
    for (auto [output, running] : llvm::enumerate(op.getRegionOutputArgs())) {
      if (!needed[output] && llvm::is_contained(subgraph.inputs, running)) {
        needed.set(output);
        pending.push_back(output);
      }
    }
  }
  return needed;
}

/// A copy of `op` that computes only what `result` needs. The other outputs
/// become inputs that nothing reads, since loop bounds may come from them.
static OpResult isolateResult(linalg::GenericOp op, OpResult result) {
  llvm::SmallBitVector needed = findNeededOutputs(op, result.getResultNumber());
  SmallVector<OpOperand *> inputs = op.getDpsInputOperands(), outputs;
  for (auto [output, init] : llvm::enumerate(op.getDpsInitsMutable()))
    (needed[output] ? outputs : inputs).push_back(&init);

  SmallVector<OpOperand *> operands = inputs;
  llvm::append_range(operands, outputs);
  SmallVector<Value> values;
  SmallVector<AffineMap> maps;
  OpBuilder builder(op);
  for (OpOperand *operand : operands) {
    bool isDropped =
        op.isDpsInit(operand) && !llvm::is_contained(outputs, operand);
    values.push_back(isDropped ? createEmptyLike(builder, operand->get())
                               : operand->get());
    maps.push_back(op.getMatchingIndexingMap(operand));
  }
  ValueRange inits = ValueRange(values).drop_front(inputs.size());
  auto copy = linalg::GenericOp::create(
      builder, op.getLoc(), inits.getTypes(),
      ValueRange(values).take_front(inputs.size()), inits, maps,
      op.getIteratorTypesArray(),
      [&](OpBuilder &inner, Location location, ValueRange arguments) {
        IRMapping mapping;
        for (auto [operand, argument] : llvm::zip_equal(operands, arguments))
          mapping.map(op.getMatchingBlockArgument(operand), argument);
        for (Operation &scalarOp : op.getBody()->without_terminator())
          inner.clone(scalarOp, mapping);
        linalg::YieldOp::create(
            inner, location, llvm::map_to_vector(outputs, [&](OpOperand *init) {
              return mapping.lookupOrDefault(
                  op.getMatchingYieldValue(init)->get());
            }));
      });
  eraseDeadOps(*copy.getBody());
  OpOperand *init = op.getDpsInitOperand(result.getResultNumber());
  return copy->getOpResult(llvm::find(outputs, init) - outputs.begin());
}

void snug::separateResults(Block &block) {
  for (auto op : llvm::to_vector(block.getOps<linalg::GenericOp>())) {
    if (op.getNumResults() == 1)
      continue;
    for (OpResult result : op.getResults())
      if (!result.use_empty())
        result.replaceAllUsesWith(isolateResult(op, result));
    op.erase();
  }
}

void snug::eraseUnusedSymbols(ModuleOp module) {
  SymbolTable symbols(module);
  DenseSet<Operation *> used;
  SmallVector<Operation *> pending;
  for (Operation &op : *module.getBody())
    if (!isa<ConstantOp, StateOp>(op))
      pending.push_back(&op);
  auto use = [&](StringRef name) {
    Operation *symbol = symbols.lookup(name);
    if (symbol && used.insert(symbol).second)
      pending.push_back(symbol);
  };
  while (!pending.empty()) {
    pending.pop_back_val()->walk([&](Operation *op) {
      if (auto load = dyn_cast<LoadOp>(op))
        use(load.getSymbol());
      else if (auto store = dyn_cast<StoreOp>(op))
        use(store.getSymbol());
    });
  }
  for (Operation &op : llvm::make_early_inc_range(*module.getBody()))
    if (isa<ConstantOp, StateOp>(op) && !used.contains(&op))
      op.erase();
}

void snug::inlineBody(Operation *op, ValueRange arguments) {
  IRRewriter rewriter(op);
  Block &body = op->getRegion(0).front();
  Operation *yield = body.getTerminator();
  rewriter.inlineBlockBefore(&body, op, arguments);
  rewriter.replaceOp(op, yield->getOperands());
  rewriter.eraseOp(yield);
}

void snug::inlineScratchScopes(Operation *root) {
  root->walk([](TempOp scope) {
    OpBuilder builder(scope);
    inlineBody(scope, llvm::map_to_vector(
                          scope.getBody().getArguments(), [&](Value argument) {
                            return createEmptyLike(builder, argument);
                          }));
  });
}
