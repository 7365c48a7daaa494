//===- InsertBarriers.cpp - Order the dispatches whose bytes conflict -----===//
// Conflicts follow from byte ranges, not from values: once the arena reuses
// bytes, tensors that have nothing to do with each other conflict too.
//===----------------------------------------------------------------------===//

#include "snug/Analysis/Buffers/Hazards.h"
#include "snug/Analysis/Entry/EntryPoint.h"
#include "snug/Analysis/EntryPlan.h"
#include "snug/Passes/Memory.h"

namespace snug {
#define GEN_PASS_DEF_INSERTBARRIERSPASS
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "snug/Passes/Memory.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

static std::vector<Access> getAccesses(DestinationStyleOpInterface command) {
  std::vector<Access> accesses;
  for (OpOperand &operand : command->getOpOperands()) {
    Value root = getRootBuffer(operand.get());
    auto load = root.getDefiningOp<LoadOp>();
    if (isConstantLoad(load))
      continue;
    uint64_t beginByte = load ? 0 : getArenaOffsetBytes(root);
    uint64_t sizeBytes = *getSizeBytes(cast<ShapedType>(root.getType()));
    accesses.push_back(
        {beginByte, beginByte + sizeBytes, command.isDpsInit(&operand),
         load ? load.getSymbolAttr().getAsOpaquePointer() : nullptr});
  }
  return accesses;
}

static void insertBefore(Operation *op) {
  OpBuilder builder(op);
  BarrierOp::create(builder, op->getLoc());
}

/// Barriers at the edges of each body leave runs of dispatches that stand
/// alone.
static void insertInBlock(Block &block) {
  SmallVector<DestinationStyleOpInterface> run;
  for (Operation &op : block) {
    if (isCommand(&op))
      run.push_back(cast<DestinationStyleOpInterface>(op));
    SmallVector<Block *, 2> bodies = getControlBodies(&op);
    if (bodies.empty() && &op != &block.back())
      continue;

    std::vector<std::vector<Access>> accesses;
    llvm::transform(run, std::back_inserter(accesses), getAccesses);
    for (size_t position : placeBarriers(accesses))
      insertBefore(run[position]);
    if (!run.empty() && !isa<func::ReturnOp>(op))
      insertBefore(isa<scf::IfOp>(op) ? op.getOperand(0).getDefiningOp() : &op);
    run.clear();
    for (Block *body : bodies)
      insertInBlock(*body);
  }
}

static LogicalResult insertBarriers(func::FuncOp entry) {
  FailureOr<EntryLiveness> liveness = computeEntryLiveness(entry);
  if (failed(liveness) || failed(findArena(entry, *liveness)))
    return failure();
  entry.walk([](BarrierOp old) { old.erase(); });
  insertInBlock(entry.front());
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
