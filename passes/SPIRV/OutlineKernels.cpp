//===- OutlineKernels.cpp - Each distinct dispatch body once --------------===//
// A binding covers a root buffer wherever the planner has put it, so offsets in
// the arena are no part of a kernel, and equal layers share one.
//===----------------------------------------------------------------------===//

#include "snug/Analysis/Slices.h"
#include "snug/Analysis/StaticLayout.h"
#include "snug/Passes/SPIRV.h"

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

namespace {
class KernelPool {
public:
  explicit KernelPool(ModuleOp module) : symbols(module) {}

  void outline(DispatchOp dispatch) {
    OpBuilder builder(dispatch.getContext());
    SmallVector<Value> roots = dispatch.getBindings();
    SmallVector<int32_t> bindings;
    for (Value operand : dispatch.getOperands())
      bindings.push_back(llvm::find(roots, getRootBuffer(operand)) -
                         roots.begin());
    ArrayAttr layouts = builder.getTypeArrayAttr(dispatch.getOperandTypes());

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
    KernelPool pool(getOperation());
    for (DispatchOp dispatch : dispatches) {
      if (!llvm::all_of(dispatch.getOperandTypes(), hasStaticLayout)) {
        emitError(dispatch.getLoc(),
                  "this dispatch needs memrefs with static layouts; run "
                  "snug-bufferize first");
        return signalPassFailure();
      }
      pool.outline(dispatch);
    }
  }
};
} // namespace
