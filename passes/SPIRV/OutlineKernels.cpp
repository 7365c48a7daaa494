//===- OutlineKernels.cpp - Each distinct dispatch body once --------------===//
// A binding covers an aligned window of a root buffer, wherever the planner has
// put that. So neither offsets in the arena nor aligned offsets in the buffer
// are part of a kernel, and equal layers and equal strips share one.
//===----------------------------------------------------------------------===//

#include "snug/Analysis/Entry/EntryPoint.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Dialect/StaticLayout.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Passes/SPIRV.h"
#include "snug/Schedules/InPlace.h"

#include <algorithm>
#include <unordered_map>

namespace snug {
#define GEN_PASS_DEF_OUTLINEKERNELSPASS
#include "snug/Passes/SPIRV.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

static bool hasStaticLayout(Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  return memref && getStaticLayout(memref);
}

static LogicalResult checkWindow(DispatchOp dispatch, const Window &window,
                                 const Target &target) {
  if (window.sizeBytes <= target.maxBindingBytes)
    return success();
  InFlightDiagnostic diagnostic = emitError(dispatch.getLoc());
  diagnostic << "this op spans " << window.sizeBytes
             << " bytes of one tensor, but target '" << target.name
             << "' binds at most " << target.maxBindingBytes;
  Diagnostic &note = diagnostic.attachNote(window.root.getLoc());
  if (auto load = window.root.getDefiningOp<LoadOp>())
    note << load.getSymbolAttr();
  else
    note << "that tensor";
  auto type = cast<ShapedType>(window.root.getType());
  note << " is a "
       << RankedTensorType::get(type.getShape(), type.getElementType());
  return diagnostic;
}

namespace {
class KernelPool {
public:
  explicit KernelPool(ModuleOp module) : symbols(module) {}

  void outline(DispatchOp dispatch, ArrayRef<Window> windows) {
    OpBuilder builder(dispatch.getContext());
    SmallVector<int32_t> bindings;
    SmallVector<Type> types;
    for (unsigned position : llvm::concat<unsigned>(
             llvm::seq<unsigned>(dispatch.getReadOperands().size()),
             llvm::seq<unsigned>(dispatch.getInputs().size(),
                                 dispatch.getNumOperands()))) {
      Value operand = dispatch->getOperand(position);
      const Window *window = llvm::find_if(windows, [&](const Window &each) {
        return llvm::is_contained(each.operands, position);
      });
      bindings.push_back(window - windows.begin());
      auto type = cast<MemRefType>(operand.getType());
      types.push_back(rebase(type, window->offsetBytes /
                                       getElementBytes(type.getElementType())));
    }
    ArrayAttr layouts = builder.getTypeArrayAttr(types);

    size_t hash = llvm::hash_combine(layouts, hashRegion(dispatch.getBody()));
    SmallVector<KernelOp> &candidates = kernels[hash];
    auto *match = llvm::find_if(candidates, [&](KernelOp kernel) {
      return kernel.getSchedule() == dispatch.getSchedule() &&
             kernel.getLayouts() == layouts &&
             kernel.getBindings() == ArrayRef(bindings) &&
             areEqual(kernel.getBody(), dispatch.getBody());
    });
    if (match == candidates.end()) {
      std::string name =
          (stringifySchedule(dispatch.getSchedule()) + "_" + Twine(count++))
              .str();
      auto kernel = KernelOp::create(builder, dispatch.getLoc(), name,
                                     dispatch.getSchedule(), bindings, layouts);
      kernel.getBody().takeBody(dispatch.getBody());
      symbols.insert(kernel);
      match = &candidates.emplace_back(kernel);
    }
    dispatch.getBody().dropAllReferences();
    dispatch.getBody().getBlocks().clear();
    dispatch.setKernel(match->getSymName());
  }

private:
  SymbolTable symbols;
  std::unordered_map<size_t, SmallVector<KernelOp>> kernels;
  unsigned count = 0;
};

struct OutlineKernelsPass
    : snug::impl::OutlineKernelsPassBase<OutlineKernelsPass> {
  void runOnOperation() override {
    SmallVector<DispatchOp> dispatches;
    getOperation().walk([&](DispatchOp op) {
      if (!op.getKernel())
        dispatches.push_back(op);
    });
    Target target = getTarget(getOperation());
    KernelPool pool(getOperation());
    for (DispatchOp dispatch : dispatches) {
      if (!llvm::all_of(dispatch.getOperandTypes(), hasStaticLayout)) {
        emitError(dispatch.getLoc(),
                  "this dispatch needs memrefs with static layouts; run "
                  "snug-bufferize first");
        return signalPassFailure();
      }
      if (!accumulatesSafely(dispatch)) {
        emitError(dispatch.getLoc(),
                  "this dispatch may read the old value of an output only for "
                  "the element that takes its place");
        return signalPassFailure();
      }
      SmallVector<Window> windows = getWindows(dispatch, target);
      for (const Window &window : windows)
        if (failed(checkWindow(dispatch, window, target)))
          return signalPassFailure();
      pool.outline(dispatch, windows);
    }
  }
};
} // namespace
