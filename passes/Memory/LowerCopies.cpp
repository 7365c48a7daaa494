//===- LowerCopies.cpp - Turn copies into dispatches ----------------------===//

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

static void createCopy(OpBuilder &builder, Location location, Value source,
                       Value target) {
  if (llvm::is_contained(cast<ShapedType>(source.getType()).getShape(), 0))
    return;
  auto dispatch = DispatchOp::create(builder, location, Schedule::Elementwise,
                                     ValueRange(source), ValueRange(target));
  Block &body = dispatch.getBody().front();
  OpBuilder inside = OpBuilder::atBlockEnd(&body);
  YieldOp::create(inside, location, body.getArguments());
}

static Value copyToNewBuffer(OpBuilder &builder, Location location,
                             Value source) {
  auto type = cast<ShapedType>(source.getType());
  Value buffer = memref::AllocOp::create(
      builder, location,
      MemRefType::get(type.getShape(), type.getElementType()));
  createCopy(builder, location, source, buffer);
  return buffer;
}

static LogicalResult lowerCopy(memref::CopyOp copy) {
  if (!copy.getSource().getType().hasStaticShape() ||
      !copy.getTarget().getType().hasStaticShape())
    return copy.emitOpError("needs static shapes to become a dispatch");
  OpBuilder builder(copy);
  Value source = copy.getSource();
  // Invocations run in any order, so they must not read what others write.
  if (getRootBuffer(source) == getRootBuffer(copy.getTarget()))
    source = copyToNewBuffer(builder, copy.getLoc(), source);
  createCopy(builder, copy.getLoc(), source, copy.getTarget());
  copy.erase();
  return success();
}

static void makeResultsDense(DeliverOp deliver) {
  OpBuilder builder(deliver);
  DenseMap<Value, Value> copies;
  for (OpOperand &operand : deliver.getValuesMutable()) {
    Value result = operand.get();
    auto type = dyn_cast<MemRefType>(result.getType());
    if (!type || (isDenseRowMajor(type) &&
                  !getRootBuffer(result).getDefiningOp<LoadOp>()))
      continue;
    Value &copy = copies[result];
    if (!copy)
      copy = copyToNewBuffer(builder, result.getLoc(), result);
    operand.set(copy);
  }
}

namespace {
struct LowerCopies : snug::impl::LowerCopiesPassBase<LowerCopies> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (!isEntryPoint(function))
        continue;
      for (auto copy : llvm::to_vector(function.getOps<memref::CopyOp>()))
        if (failed(lowerCopy(copy)))
          signalPassFailure();
      for (auto deliver : function.getOps<DeliverOp>())
        makeResultsDense(deliver);
    }
  }
};
} // namespace
