//===- OrderOps.cpp - Order ops for the least peak ------------------------===//
// The planner orders plain graphs. This file says which tensors take bytes,
// which may be overwritten, and what must wait so that a variable needs no
// copy.
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Graph/UpdateChain.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Passes/Dispatch.h"
#include "snug/Planner/Ordering.h"
#include "snug/Schedules/InPlace.h"
#include "snug/Transforms/Rewrites.h"

namespace snug {
#define GEN_PASS_DEF_ORDEROPSPASS
#define GEN_PASS_DEF_SCHEDULEPASS
#include "snug/Passes/Dispatch.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

static bool isView(Operation *op) {
  return isReshape(op) || isa<tensor::ExtractSliceOp, tensor::CastOp>(op);
}

/// These take no step and no bytes of their own, and go before their first
/// user.
static bool floats(Operation *op) {
  return isView(op) || isConstantLoad(op) || isa<tensor::EmptyOp>(op) ||
         op->hasTrait<OpTrait::ConstantLike>();
}

/// For an op, those that must come first although it needs nothing of them.
using Waits = DenseMap<Operation *, SmallVector<Operation *>>;

static SmallVector<Operation *> getPredecessors(Operation *op,
                                                const Waits &waits) {
  SmallVector<Operation *> predecessors;
  for (Value used : getUsedValues(op))
    if (Operation *source = used.getDefiningOp())
      predecessors.push_back(source);
  llvm::append_range(predecessors, waits.lookup(op));
  return predecessors;
}

/// `ops` and all that they wait for, each after its predecessors.
static SetVector<Operation *> withPredecessors(ArrayRef<Operation *> ops,
                                               const Waits &waits) {
  SetVector<Operation *> sequence;
  // An explicit stack, since chains can be thousands of ops long.
  SmallVector<std::pair<Operation *, bool>> stack;
  for (Operation *op : llvm::reverse(ops))
    stack.emplace_back(op, false);
  while (!stack.empty()) {
    auto [op, isReady] = stack.pop_back_val();
    if (isReady || sequence.contains(op)) {
      sequence.insert(op);
      continue;
    }
    stack.emplace_back(op, true);
    SmallVector<Operation *> predecessors = getPredecessors(op, waits);
    for (Operation *predecessor : llvm::reverse(predecessors))
      stack.emplace_back(predecessor, false);
  }
  return sequence;
}

/// Moves `first` to the front of the block, and keeps the rest in order.
static void rearrange(Block &block, SmallVector<Operation *> first,
                      const Waits &waits) {
  llvm::append_range(first, llvm::make_pointer_range(block));
  for (Operation *op : withPredecessors(first, waits))
    op->moveBefore(&block, block.end());
}

namespace {

/// The order that lets variables be updated in their own buffers.
struct UpdateOrder {
  explicit UpdateOrder(Block &block) {
    Operation *lastEffect = nullptr;
    for (Operation &op : block.without_terminator())
      if (!isMemoryEffectFree(&op))
        if (Operation *previous = std::exchange(lastEffect, &op))
          waits[&op].push_back(previous);

    SmallVector<Operation *> firstUpdates;
    for (const Variable &variable : getVariables(block)) {
      SmallVector<Update> updates =
          findUpdates(variable, findOverwritableInputs);
      Value replaced = variable.old;
      for (const Update &update : updates) {
        if (replaced)
          waitIfPossible(update.result.getOwner(), findReaders(replaced));
        replaced = update.result;
        inVariables.insert(replaced);
      }
      if (!updates.empty())
        firstUpdates.push_back(updates.front().result.getOwner());
    }
    // A run that stops at an exposed value should leave the state as it was.
    for (ExposeOp expose : block.getOps<ExposeOp>())
      for (Operation *update : firstUpdates)
        waitIfPossible(update, {expose});
  }

  void waitIfPossible(Operation *op, SmallVector<Operation *> others) {
    llvm::erase(others, op);
    if (!withPredecessors(others, waits).contains(op))
      llvm::append_range(waits[op], others);
  }

  Waits waits;
  /// Tensors that will take no bytes of their own.
  DenseSet<Value> inVariables;
};

class BlockGraph {
public:
  BlockGraph(Block &block, const UpdateOrder &updates, uint64_t alignmentBytes)
      : updates(updates), alignmentBytes(alignmentBytes) {
    for (Value argument : block.getArguments())
      if (uint32_t tensor = addTensor(argument); !isDonated(argument))
        graph.liveAtEnd.push_back(tensor);
    for (Operation &op : block.without_terminator()) {
      if (!floats(&op))
        addStep(&op);
      else
        tensorsIn[op.getResult(0)] = getReads(&op);
    }
    llvm::append_range(graph.liveAtEnd, getReads(block.getTerminator()));
  }

  planner::Graph graph;
  SmallVector<Operation *> steps;

private:
  uint32_t addTensor(Value value) {
    auto type = dyn_cast<RankedTensorType>(value.getType());
    uint64_t sizeBytes = 0;
    if (type && type.hasStaticShape() && !isStateLoad(value.getDefiningOp()) &&
        !updates.inVariables.contains(value) &&
        type.getElementType().isIntOrIndexOrFloat())
      sizeBytes = llvm::alignTo(getSizeBytes(type).value_or(0), alignmentBytes);
    graph.tensorBytes.push_back(sizeBytes);
    return tensorsIn[value].emplace_back(graph.tensorBytes.size() - 1);
  }

  std::vector<uint32_t> getReads(Operation *op) {
    SetVector<uint32_t, std::vector<uint32_t>> reads;
    for (Value used : getUsedValues(op))
      reads.insert_range(tensorsIn.lookup(used));
    return reads.takeVector();
  }

  static SmallVector<Value> getOverwritable(Operation *op) {
    if (auto insert = dyn_cast<tensor::InsertSliceOp>(op))
      return {insert.getDest()};
    auto dispatch = dyn_cast<DispatchOp>(op);
    if (!dispatch)
      return {};
    if (dispatch.accumulates())
      return dispatch.getOutputs().take_front();
    return llvm::map_to_vector(
        findOverwritableInputs(dispatch),
        [&](unsigned input) { return op->getOperand(input); });
  }

  void addStep(Operation *op) {
    planner::Graph::Op step;
    step.reads = getReads(op);
    for (Value input : getOverwritable(op))
      if (Operation *source = input.getDefiningOp();
          source ? !floats(source) && !isStateLoad(source) &&
                       !updates.inVariables.contains(input)
                 : isDonated(input))
        step.mayOverwrite.push_back(tensorsIn[input].front());
    for (Value result : op->getResults())
      step.writes.push_back(addTensor(result));
    if (isa<ExposeOp, StoreOp>(op))
      llvm::append_range(graph.liveAtEnd, step.reads);
    for (Operation *earlier : updates.waits.lookup(op))
      step.after.push_back(stepNumbers.at(earlier));
    stepNumbers[op] = steps.size();
    graph.ops.push_back(std::move(step));
    steps.push_back(op);
  }

  const UpdateOrder &updates;
  uint64_t alignmentBytes;
  /// What must be live for a value to be used.
  DenseMap<Value, std::vector<uint32_t>> tensorsIn;
  DenseMap<Operation *, uint32_t> stepNumbers;
};
} // namespace

static void reorder(Block &block, uint64_t alignmentBytes) {
  UpdateOrder updates(block);
  rearrange(block, {}, updates.waits);
  BlockGraph blockGraph(block, updates, alignmentBytes);
  std::vector<uint32_t> order = planner::orderForLeastPeak(blockGraph.graph);
  if (!llvm::is_sorted(order))
    rearrange(block,
              llvm::map_to_vector(
                  order, [&](uint32_t step) { return blockGraph.steps[step]; }),
              updates.waits);
}

static void orderOps(ModuleOp module) {
  // Other work may come between the dispatches of a scope, if that saves more.
  inlineScratchScopes(module);
  uint64_t alignmentBytes = getTarget(module).alignmentBytes;
  for (Block *body : getBodies(module))
    reorder(*body, alignmentBytes);
}

namespace {
struct OrderOpsPass : snug::impl::OrderOpsPassBase<OrderOpsPass> {
  void runOnOperation() override { orderOps(getOperation()); }
};

struct SchedulePass : snug::impl::SchedulePassBase<SchedulePass> {
  void runOnOperation() override { orderOps(getOperation()); }
};
} // namespace
