//===- IsolateControlFlow.cpp - From scf to loops and branches ------------===//
// The launcher runs loops and branches, and knows only of tensors in memory. So
// counters, conditions and the scalars that cross a body's edge become tensors
// of rank 0, which dispatches compute. Outer ops go first, so that constants
// sink all the way in.
//===----------------------------------------------------------------------===//

#include "ImportSteps.h"

#include "WrapScalars.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/RegionUtils.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Graph/UpdateChain.h"
#include "snug/Dialect/Snug.h"

using namespace mlir;
using namespace snug;

using Values = SmallVector<Value>;

/// Whether `op` is an scf op that the launcher must run.
static bool isTensorControlFlow(Operation *op) {
  return isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op) &&
         op->walk([](Operation *inner) {
             return isa<StoreOp>(inner) ||
                            llvm::any_of(inner->getResultTypes(),
                                         llvm::IsaPred<TensorType>)
                        ? WalkResult::interrupt()
                        : WalkResult::advance();
           }).wasInterrupted();
}

static Values wrapAll(OpBuilder &builder, ValueRange values) {
  return llvm::map_to_vector(
      values, [&](Value value) { return wrapScalar(builder, value); });
}

static Values unwrapAll(OpBuilder &builder, ValueRange tensors,
                        TypeRange types) {
  Values values;
  for (auto [tensor, type] : llvm::zip_equal(tensors, types))
    values.push_back(unwrapScalar(builder, tensor, type));
  return values;
}

/// Clones `block` with these arguments, and returns what it passes on.
static Values cloneBlock(OpBuilder &builder, Block &block,
                         ValueRange arguments) {
  IRMapping mapping;
  mapping.map(block.getArguments(), arguments);
  for (Operation &op : block.without_terminator())
    builder.clone(op, mapping);
  return llvm::map_to_vector(block.back().getOperands(), [&](Value value) {
    return mapping.lookupOrDefault(value);
  });
}

/// Gives `region` its own copy of the work on constants that it uses. That
/// costs no memory, and lets the work fuse with its readers.
static void sinkConstants(Region &region) {
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(region, captured);
  for (Value value : captured) {
    Subgraph subgraph(value, [](Value used) {
      Operation *op = used.getDefiningOp();
      return isStateLoad(op) || isControlFlow(op);
    });
    if (!subgraph.inputs.empty())
      continue;
    auto builder = OpBuilder::atBlockBegin(&region.front());
    replaceAllUsesInRegionWith(value, subgraph.clone(builder, {}), region);
  }
}

/// Passes what the bodies of `op` take from outside as further inputs.
template <typename Op>
static void isolate(Op op) {
  for (Region &region : op->getRegions())
    sinkConstants(region);
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op->getRegions(), captured);
  for (Value value : captured) {
    OpBuilder outside(op);
    Value input = wrapScalar(outside, value);
    unsigned position = op.getInputs().size();
    op.getInputsMutable().append(input);
    for (Region &region : op->getRegions()) {
      auto inside = OpBuilder::atBlockBegin(&region.front());
      Value argument =
          region.insertArgument(position, input.getType(), value.getLoc());
      replaceAllUsesInRegionWith(
          value, unwrapScalar(inside, argument, value.getType()), region);
    }
  }
}

static Block *addBody(OpBuilder &builder, Operation *op, Region &region) {
  return builder.createBlock(
      &region, {}, op->getOperandTypes(),
      llvm::map_to_vector(op->getOperands(),
                          [](Value operand) { return operand.getLoc(); }));
}

/// A loop whose body is `step`, on values of the types of `initial`.
static Values createLoop(ImplicitLocOpBuilder &builder, IntegerAttr count,
                         ValueRange initial,
                         function_ref<Values(ValueRange)> step) {
  Values outputs = wrapAll(builder, initial);
  auto loop = LoopOp::create(builder, ValueRange(outputs).getTypes(),
                             ValueRange(), outputs, count);
  Block *body = addBody(builder, loop, loop.getBody());
  Values next =
      step(unwrapAll(builder, body->getArguments(), initial.getTypes()));
  YieldOp::create(builder, wrapAll(builder, next));
  isolate(loop);
  builder.setInsertionPointAfter(loop);
  return unwrapAll(builder, loop.getResults(), initial.getTypes());
}

static Values convert(ImplicitLocOpBuilder &builder, scf::ForOp op) {
  std::optional<APInt> trips = op.getStaticTripCount();
  bool isCounted = trips && trips->getActiveBits() < 64;
  bool hasCounter = !isCounted || !op.getInductionVar().use_empty();
  Values initial;
  if (!isCounted)
    initial.push_back(
        arith::CmpIOp::create(builder,
                              op.getUnsignedCmp() ? arith::CmpIPredicate::ult
                                                  : arith::CmpIPredicate::slt,
                              op.getLowerBound(), op.getUpperBound()));
  if (hasCounter)
    initial.push_back(op.getLowerBound());
  size_t ownCount = initial.size();
  llvm::append_range(initial, op.getInitArgs());

  auto step = [&](ValueRange current) {
    Value counter = hasCounter ? current[ownCount - 1] : op.getLowerBound();
    Values next;
    // By the distance left, since the next counter may overflow.
    if (!isCounted)
      next.push_back(arith::CmpIOp::create(
          builder, arith::CmpIPredicate::ugt,
          arith::SubIOp::create(builder, op.getUpperBound(), counter),
          op.getStep()));
    if (hasCounter)
      next.push_back(arith::AddIOp::create(builder, counter, op.getStep()));
    Values arguments = {counter};
    llvm::append_range(arguments, current.drop_front(ownCount));
    llvm::append_range(next, cloneBlock(builder, *op.getBody(), arguments));
    return next;
  };
  IntegerAttr count =
      isCounted ? builder.getI64IntegerAttr(trips->getZExtValue()) : nullptr;
  return Values(
      llvm::drop_begin(createLoop(builder, count, initial, step), ownCount));
}

/// The test runs once before the loop, and again at the end of each trip.
static Values convert(ImplicitLocOpBuilder &builder, scf::WhileOp op) {
  auto test = [&](ValueRange arguments) {
    return cloneBlock(builder, *op.getBeforeBody(), arguments);
  };
  Values results = createLoop(
      builder, /*count=*/nullptr, test(op.getInits()), [&](ValueRange current) {
        return test(
            cloneBlock(builder, *op.getAfterBody(), current.drop_front()));
      });
  return Values(llvm::drop_begin(results));
}

/// A tensor from outside that a branch passes on, whole or with a part
/// replaced. As the result's buffer, it spares that branch a copy.
static Value findPassedTensor(scf::IfOp op, unsigned result) {
  for (Region &region : op->getRegions()) {
    Value value = region.front().back().getOperand(result);
    while (value.getParentRegion() == &region &&
           value.getDefiningOp<tensor::InsertSliceOp>())
      value = value.getDefiningOp<tensor::InsertSliceOp>().getDest();
    Operation *source = value.getDefiningOp();
    if (value.getParentRegion() != &region &&
        isa<TensorType>(value.getType()) && !isConstantLoad(source) &&
        !isa_and_present<arith::ConstantOp>(source))
      return value;
  }
  return nullptr;
}

/// The old value of the variable that `result` replaces, if nothing needs it
/// after the branch. Both arms can then update it in place.
static Value findReplacedValue(scf::IfOp op, Value result) {
  for (const Variable &variable : getVariables(*op->getBlock()))
    if (variable.next->get() == result && variable.old &&
        llvm::none_of(findReaders(variable.old), [&](Operation *reader) {
          return op->isBeforeInBlock(reader);
        }))
      return variable.old;
  return nullptr;
}

static Values convert(ImplicitLocOpBuilder &builder, scf::IfOp op) {
  Values outputs;
  for (OpResult result : op.getResults()) {
    Value passed = findReplacedValue(op, result);
    if (!passed)
      passed = findPassedTensor(op, result.getResultNumber());
    outputs.push_back(
        passed && !llvm::is_contained(outputs, passed)
            ? passed
            : tensor::EmptyOp::create(builder, getWrappedType(result.getType()),
                                      ValueRange()));
  }
  auto branch =
      BranchOp::create(builder, ValueRange(outputs).getTypes(),
                       wrapScalar(builder, op.getCondition()), outputs);
  for (auto [from, to] :
       llvm::zip_equal(op->getRegions(), branch->getRegions())) {
    Block *body = addBody(builder, branch, to);
    YieldOp::create(builder,
                    wrapAll(builder, cloneBlock(builder, from.front(), {})));
    for (auto [output, argument] :
         llvm::zip_equal(outputs, body->getArguments().drop_front()))
      replaceAllUsesInRegionWith(output, argument, to);
  }
  isolate(branch);
  builder.setInsertionPointAfter(branch);
  return unwrapAll(builder, branch.getResults(), op.getResultTypes());
}

static void isolateBlock(Block &block) {
  eraseDeadOps(block);
  auto isPending = [](Operation &op) { return isTensorControlFlow(&op); };
  for (auto next = llvm::find_if(block, isPending); next != block.end();) {
    Operation *op = &*next;
    // The test of a while loop, cloned ahead of it, may hold more such ops.
    Operation *previous = op->getPrevNode();
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    Values results =
        TypeSwitch<Operation *, Values>(op)
            .Case<scf::ForOp, scf::IfOp, scf::WhileOp>(
                [&](auto typed) { return convert(builder, typed); });
    op->replaceAllUsesWith(results);
    op->erase();
    next = std::find_if(previous ? previous->getIterator() : block.begin(),
                        block.end(), isPending);
  }
  for (Operation &op : block)
    if (isControlFlow(&op))
      for (Region &region : op.getRegions())
        isolateBlock(region.front());
}

void snug::isolateControlFlow(func::FuncOp function) {
  isolateBlock(function.front());
}
