//===- LowerCopies.cpp - Turn copies into dispatches ----------------------===//

#include "Copies.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "snug/Analysis/EntryPoint.h"
#include "snug/Analysis/StaticLayout.h"
#include "snug/Passes/Memory.h"

namespace snug {
#define GEN_PASS_DEF_LOWERCOPIESPASS
#include "snug/Passes/Memory.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

static LogicalResult lowerCopy(memref::CopyOp copy) {
  Value source = copy.getSource(), target = copy.getTarget();
  if (!copy.getSource().getType().hasStaticShape() ||
      !copy.getTarget().getType().hasStaticShape())
    return copy.emitOpError("needs static shapes to become a dispatch");
  OpBuilder builder(copy);
  auto createDispatch = [&](Value from, Value to) {
    createCopyDispatch(builder, copy.getLoc(), Schedule::Elementwise, from, to);
    return to;
  };
  if (copy.getSource().getType().getNumElements() != 0) {
    // Invocations run in any order, so they must not read what others write.
    if (getRootBuffer(source) == getRootBuffer(target))
      source = createDispatch(source, createBufferLike(builder, source));
    createDispatch(source, target);
  }
  copy.erase();
  return success();
}

static void makeReadable(Operation *reader,
                         MutableArrayRef<OpOperand> operands) {
  OpBuilder builder(reader);
  DenseMap<Value, Value> copies;
  for (OpOperand &operand : operands) {
    Value value = operand.get();
    auto type = dyn_cast<MemRefType>(value.getType());
    if (!type || (isDenseRowMajor(type) &&
                  !getRootBuffer(value).getDefiningOp<LoadOp>()))
      continue;
    Value &copy = copies[value];
    if (!copy)
      copy = createCopyOf(builder, value);
    operand.set(copy);
  }
}

namespace {
struct LowerCopies : snug::impl::LowerCopiesPassBase<LowerCopies> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (!isEntryPoint(function))
        continue;
      for (auto expose : function.getOps<ExposeOp>())
        makeReadable(expose, expose.getValueMutable());
      for (auto deliver : function.getOps<DeliverOp>())
        makeReadable(deliver, deliver.getValuesMutable());
      function.walk([&](memref::CopyOp copy) {
        if (failed(lowerCopy(copy)))
          signalPassFailure();
      });
    }
  }
};
} // namespace
