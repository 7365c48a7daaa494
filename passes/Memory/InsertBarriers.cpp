//===- InsertBarriers.cpp - Order the dispatches whose bytes conflict -----===//
// Conflicts follow from byte ranges, not from values: once the arena reuses
// bytes, tensors that have nothing to do with each other conflict too.
//===----------------------------------------------------------------------===//

#include "snug/Analysis/EntryPlan.h"
#include "snug/Analysis/EntryPoint.h"
#include "snug/Analysis/Hazards.h"
#include "snug/Passes/Memory.h"

namespace snug {
#define GEN_PASS_DEF_INSERTBARRIERSPASS
#include "snug/Passes/Memory.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

static std::vector<Access> getAccesses(DispatchOp dispatch) {
  std::vector<Access> accesses;
  for (OpOperand &operand : dispatch->getOpOperands()) {
    Value root = getRootBuffer(operand.get());
    if (root.getDefiningOp<LoadOp>())
      continue;
    uint64_t beginByte = getArenaOffsetBytes(root);
    uint64_t sizeBytes = *getSizeBytes(cast<ShapedType>(root.getType()));
    accesses.push_back(
        {beginByte, beginByte + sizeBytes, dispatch.isDpsInit(&operand)});
  }
  return accesses;
}

static LogicalResult insertBarriers(func::FuncOp entry) {
  FailureOr<EntryLiveness> liveness = computeEntryLiveness(entry);
  if (failed(liveness) || failed(findArena(entry, *liveness)))
    return failure();
  for (BarrierOp old : llvm::make_early_inc_range(entry.getOps<BarrierOp>()))
    old.erase();

  SmallVector<DispatchOp> dispatches(entry.getOps<DispatchOp>());
  std::vector<std::vector<Access>> accesses;
  llvm::transform(dispatches, std::back_inserter(accesses), getAccesses);
  for (size_t position : placeBarriers(accesses)) {
    OpBuilder builder(dispatches[position]);
    BarrierOp::create(builder, dispatches[position].getLoc());
  }
  return success();
}

namespace {
struct InsertBarriers : snug::impl::InsertBarriersPassBase<InsertBarriers> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (isEntryPoint(function) && failed(insertBarriers(function)))
        signalPassFailure();
  }
};
} // namespace
