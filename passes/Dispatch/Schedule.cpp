//===- Schedule.cpp - Order ops for the least peak ------------------------===//

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Analysis/ElementIndex.h"
#include "snug/Analysis/InPlace.h"
#include "snug/Analysis/Slices.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Passes/Dispatch.h"
#include "snug/Planner/Ordering.h"

namespace snug {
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
  return isView(op) || isa<LoadOp, tensor::EmptyOp>(op) ||
         op->hasTrait<OpTrait::ConstantLike>();
}

namespace {
class BlockGraph {
public:
  BlockGraph(Block &block, uint64_t alignmentBytes)
      : alignmentBytes(alignmentBytes) {
    // The caller keeps its inputs.
    for (Value argument : block.getArguments())
      graph.liveAtEnd.push_back(addTensor(argument));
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
    if (type && type.hasStaticShape() &&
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
    return llvm::map_to_vector(
        findOverwritableInputs(dispatch),
        [&](unsigned input) { return op->getOperand(input); });
  }

  void addStep(Operation *op) {
    planner::Graph::Op step;
    step.reads = getReads(op);
    for (Value input : getOverwritable(op))
      if (Operation *source = input.getDefiningOp(); source && !floats(source))
        step.mayOverwrite.push_back(tensorsIn[input].front());
    for (Value result : op->getResults())
      step.writes.push_back(addTensor(result));
    if (!isMemoryEffectFree(op)) {
      if (lastEffect)
        step.after.push_back(*lastEffect);
      lastEffect = steps.size();
    }
    graph.ops.push_back(std::move(step));
    steps.push_back(op);
  }

  uint64_t alignmentBytes;
  /// What must be live for a value to be used.
  DenseMap<Value, std::vector<uint32_t>> tensorsIn;
  std::optional<uint32_t> lastEffect;
};
} // namespace

static void reorder(Block &block, uint64_t alignmentBytes) {
  BlockGraph blockGraph(block, alignmentBytes);
  std::vector<uint32_t> order = planner::orderForLeastPeak(blockGraph.graph);
  if (llvm::is_sorted(order))
    return;

  SetVector<Operation *> sequence;
  std::function<void(Operation *)> append = [&](Operation *op) {
    for (Value used : getUsedValues(op))
      if (Operation *source = used.getDefiningOp();
          source && !sequence.contains(source))
        append(source);
    sequence.insert(op);
  };
  for (uint32_t step : order)
    append(blockGraph.steps[step]);
  for (Operation &op : block)
    append(&op);
  for (Operation *op : sequence)
    op->moveBefore(&block, block.end());
}

namespace {
struct SchedulePass : snug::impl::SchedulePassBase<SchedulePass> {
  void runOnOperation() override {
    uint64_t alignmentBytes = getTarget(getOperation()).alignmentBytes;
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (function.getBody().hasOneBlock())
        reorder(function.front(), alignmentBytes);
  }
};
} // namespace
