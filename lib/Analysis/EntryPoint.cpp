//===- EntryPoint.cpp - The steps and buffers of an entry point -----------===//

#include "snug/Analysis/EntryPoint.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"
#include "snug/Analysis/StaticLayout.h"
#include "snug/Dialect/Snug.h"

using namespace mlir;
using namespace snug;

bool snug::isEntryPoint(func::FuncOp function) {
  return !function.getOps<ReceiveOp>().empty();
}

static bool isStep(Operation &op) {
  return isa<ReceiveOp, DispatchOp, DeliverOp>(op);
}

static LogicalResult checkBelongsInEntryPoint(Operation &op) {
  if (isa<memref::CopyOp>(op))
    return op.emitOpError("is not a dispatch; run snug-lower-copies first");
  if (!isStep(op) && !op.hasTrait<OpTrait::ConstantLike>() &&
      !isa<BarrierOp, LoadOp, func::ReturnOp, memref::AllocOp, memref::ViewOp,
           memref::SubViewOp, memref::CollapseShapeOp, memref::ExpandShapeOp>(
          op))
    return op.emitOpError("cannot be part of a bufferized entry point");
  return success();
}

static LogicalResult checkOperand(Operation &step, Value operand) {
  auto type = dyn_cast<MemRefType>(operand.getType());
  if (!type || !type.getElementType().isIntOrIndexOrFloat() ||
      type.getMemorySpace())
    return step.emitOpError("needs memrefs of numbers in the default memory "
                            "space, but has ")
           << operand.getType();
  Value root = getRootBuffer(operand);
  auto rootType = cast<MemRefType>(root.getType());
  if (!rootType.hasStaticShape() || !rootType.getLayout().isIdentity())
    return emitError(root.getLoc(), "an entry point needs dense buffers of "
                                    "static shapes, but has ")
           << rootType;
  if (!getSizeBytes(rootType))
    return emitError(root.getLoc()) << rootType << " takes 2^63 bytes or more";
  if (!getStaticLayout(type))
    return step.emitOpError("needs static layouts, but has ") << type;
  return success();
}

FailureOr<EntryLiveness> snug::computeEntryLiveness(func::FuncOp entry) {
  if (!entry.getBody().hasOneBlock() || entry.getNumArguments() != 0 ||
      entry.getNumResults() != 0)
    return entry.emitError("a bufferized entry point has one block, and no "
                           "arguments or results");
  EntryLiveness liveness;
  for (Operation &op : entry.front()) {
    if (failed(checkBelongsInEntryPoint(op)))
      return failure();
    if (!isStep(op))
      continue;
    uint32_t step = liveness.steps.size();
    liveness.steps.push_back(&op);
    for (Value operand : op.getOperands()) {
      if (failed(checkOperand(op, operand)))
        return failure();
      Value root = getRootBuffer(operand);
      if (!root.getDefiningOp<LoadOp>())
        liveness.buffers.try_emplace(root, StepRange{step})
            .first->second.upper = step + 1;
    }
  }
  ArrayRef<Operation *> steps = liveness.steps;
  if (steps.size() < 2 || !isa<ReceiveOp>(steps.front()) ||
      !isa<DeliverOp>(steps.back()) ||
      !llvm::all_of(steps.drop_front().drop_back(), llvm::IsaPred<DispatchOp>))
    return entry.emitError("a bufferized entry point has one snug.receive "
                           "before its dispatches, and one snug.deliver after");
  return liveness;
}

FailureOr<Value> snug::findArena(func::FuncOp entry,
                                 const EntryLiveness &liveness) {
  auto allocs = entry.getOps<memref::AllocOp>();
  Value arena = llvm::hasSingleElement(allocs) ? *allocs.begin() : Value();
  auto isInArena = [&](Value buffer) {
    auto view = buffer.getDefiningOp<memref::ViewOp>();
    return view && view.getSource() == arena &&
           matchPattern(view.getByteShift(), m_Constant());
  };
  if (!arena || !cast<MemRefType>(arena.getType()).hasStaticShape() ||
      !llvm::all_of(liveness.buffers.keys(), isInArena))
    return entry.emitError("the buffers of this entry point are not views of "
                           "one arena; run snug-plan-memory first");
  return arena;
}
