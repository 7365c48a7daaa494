//===- LowerCopies.cpp - Turn copies into dispatches ----------------------===//
// A copy becomes a kernel, and not a transfer command, so that it may be
// strided and is ordered, bound and verified like all other work.
//===----------------------------------------------------------------------===//

#include "Copies.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "snug/Analysis/Entry/EntryPoint.h"
#include "snug/Dialect/StaticLayout.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Passes/Memory.h"

namespace snug {
#define GEN_PASS_DEF_LOWERCOPIESPASS
#include "snug/Passes/Memory.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

static bool fitsBinding(Value memref, const Target &target) {
  auto type = cast<MemRefType>(memref.getType());
  if (!getStaticLayout(type) ||
      getSizeBytes(cast<ShapedType>(getRootBuffer(memref).getType())) <=
          target.maxBindingBytes)
    return true;
  ElementSpan span = getSpan(type);
  // The binding starts at the alignment below, and ends on a whole vector.
  return (span.end - span.begin) * getElementBytes(type.getElementType()) +
             target.alignmentBytes + 16 <=
         target.maxBindingBytes;
}

/// Halves the outermost dimension until both sides fit a binding.
static void createCopies(OpBuilder &builder, Location location, Value from,
                         Value to, const Target &target) {
  SmallVector<int64_t> sizes(cast<MemRefType>(from.getType()).getShape());
  int64_t *outer = llvm::find_if(sizes, [](int64_t size) { return size > 1; });
  if (outer == sizes.end() ||
      (fitsBinding(from, target) && fitsBinding(to, target))) {
    auto dispatch = DispatchOp::create(builder, location, Schedule::Elementwise,
                                       ValueRange(from), ValueRange(to));
    Block &body = dispatch.getBody().front();
    auto inside = OpBuilder::atBlockEnd(&body);
    YieldOp::create(inside, location, body.getArguments());
    return;
  }
  SmallVector<int64_t> offsets(sizes.size()), strides(sizes.size(), 1);
  for (int64_t size : {*outer / 2, *outer - *outer / 2}) {
    *outer = size;
    auto getHalf = [&](Value whole) -> Value {
      return memref::SubViewOp::create(builder, location, whole, offsets, sizes,
                                       strides);
    };
    Value source = getHalf(from);
    createCopies(builder, location, source, getHalf(to), target);
    offsets[outer - sizes.begin()] = size;
  }
}

static LogicalResult lowerCopy(memref::CopyOp copy, const Target &limits) {
  Value source = copy.getSource(), target = copy.getTarget();
  if (!copy.getSource().getType().hasStaticShape() ||
      !copy.getTarget().getType().hasStaticShape())
    return copy.emitOpError("needs static shapes to become a dispatch");
  OpBuilder builder(copy);
  auto createDispatch = [&](Value from, Value to) {
    createCopies(builder, copy.getLoc(), from, to, limits);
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
    Target target = getTarget(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (!isEntryPoint(function))
        continue;
      for (auto expose : function.getOps<ExposeOp>())
        makeReadable(expose, expose.getValueMutable());
      for (auto deliver : function.getOps<DeliverOp>())
        makeReadable(deliver, deliver.getValuesMutable());
      function.walk(
          [](SpillOp spill) { makeReadable(spill, spill.getPartMutable()); });
      function.walk([&](memref::CopyOp copy) {
        if (failed(lowerCopy(copy, target)))
          signalPassFailure();
      });
    }
  }
};
} // namespace
