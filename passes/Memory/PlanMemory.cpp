//===- PlanMemory.cpp - Place the buffers of each function in one arena ---===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "snug/Analysis/EntryPlan.h"
#include "snug/Analysis/EntryPoint.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Passes/Passes.h"
#include "snug/Planner/Planner.h"
#include "llvm/Support/FormatVariadic.h"

namespace snug {
#define GEN_PASS_DEF_PLANMEMORYPASS
#include "snug/Passes/Memory.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

static FailureOr<planner::Plan>
runPlanner(Operation *function, const std::vector<planner::Buffer> &buffers,
           const planner::Options &options) {
  Result<planner::Plan> plan = planner::plan(buffers, options);
  if (!plan.ok())
    return function->emitError("cannot plan the arena: ")
           << plan.error().message;
  if (!llvm::isUInt<63>(plan->arenaBytes))
    return function->emitError("the arena would take ")
           << plan->arenaBytes << " bytes, which is 2^63 or more";
  return std::move(*plan);
}

static LogicalResult planEntryPoint(func::FuncOp entry,
                                    const planner::Options &options,
                                    uint64_t leastAlignmentBytes) {
  FailureOr<EntryLiveness> liveness = computeEntryLiveness(entry);
  if (failed(liveness))
    return failure();
  if (!entry.getOps<memref::ViewOp>().empty())
    return findArena(entry, *liveness);

  uint64_t granuleBytes = getTarget(entry).alignmentBytes;
  uint64_t alignmentBytes = std::max(granuleBytes, leastAlignmentBytes);
  std::vector<planner::Buffer> buffers;
  for (auto [root, steps] : liveness->buffers) {
    uint64_t sizeBytes = *getSizeBytes(cast<ShapedType>(root.getType()));
    buffers.push_back({steps.lower, steps.upper,
                       llvm::alignTo(sizeBytes, granuleBytes), alignmentBytes});
  }
  FailureOr<planner::Plan> plan = runPlanner(entry, buffers, options);
  if (failed(plan))
    return failure();

  // This takes the allocations that no step uses.
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(entry.front())))
    if (!isa<ReceiveOp>(op) && isOpTriviallyDead(&op))
      op.erase();

  IRRewriter rewriter(entry.getContext());
  rewriter.setInsertionPointToStart(&entry.front());
  auto arena = memref::AllocOp::create(
      rewriter, entry.getLoc(),
      MemRefType::get(static_cast<int64_t>(plan->arenaBytes),
                      rewriter.getI8Type()),
      rewriter.getI64IntegerAttr(alignmentBytes));
  if (plan->optimal)
    arena->setAttr(optimalAttrName, rewriter.getUnitAttr());
  for (auto [root, offsetBytes] :
       llvm::zip(liveness->buffers.keys(), plan->offsets)) {
    rewriter.setInsertionPoint(root.getDefiningOp());
    Value shift =
        arith::ConstantIndexOp::create(rewriter, root.getLoc(), offsetBytes);
    rewriter.replaceOpWithNewOp<memref::ViewOp>(
        root.getDefiningOp(), root.getType(), arena, shift, ValueRange());
  }
  return success();
}

static LogicalResult explainEntryPoint(func::FuncOp entry) {
  FailureOr<EntryPlan> plan = readEntryPlan(entry);
  if (failed(plan))
    return failure();
  InFlightDiagnostic remark = emitRemark(entry.getLoc());
  remark << llvm::formatv(
      "arena of {0} bytes{1}; lower bound {2}; without reuse {3}",
      plan->arenaBytes, plan->optimal ? " (optimal)" : "",
      plan->lowerBoundBytes, plan->noReuseBytes);
  for (const PlannedBuffer &buffer : plan->buffers) {
    Diagnostic &note = remark.attachNote();
    note << llvm::formatv("{0} from {1}: {2} bytes at {3}, steps {4} to {5}",
                          buffer.name, buffer.location, buffer.sizeBytes,
                          buffer.offsetBytes, buffer.lower, buffer.upper - 1);
    if (!buffer.aliases.empty())
      note << ", also holds " + llvm::join(buffer.aliases, ", ");
  }
  return success();
}

namespace {
struct PlanMemory : snug::impl::PlanMemoryPassBase<PlanMemory> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    std::optional<planner::Method> method =
        planner::parseMethod(planner.getValue());
    if (!method) {
      emitError(module.getLoc(), "unknown planner '")
          << planner.getValue()
          << "'; choose best, none, greedy, nnvm, executorch or nntrainer";
      return signalPassFailure();
    }
    if (!llvm::isPowerOf2_64(alignment) || !llvm::isUInt<32>(alignment)) {
      emitError(module.getLoc(), "the alignment must be a power of two below "
                                 "2^32, but is ")
          << alignment.getValue();
      return signalPassFailure();
    }
    planner::Options options{.method = *method, .effort = effort};
    for (auto function : module.getOps<func::FuncOp>())
      if (isEntryPoint(function) &&
          (failed(planEntryPoint(function, options, alignment)) ||
           (explain && failed(explainEntryPoint(function)))))
        signalPassFailure();
  }
};
} // namespace
