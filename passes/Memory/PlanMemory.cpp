//===- PlanMemory.cpp - Place the buffers of each function in one arena ---===//
// An entry point is a list of steps, which EntryPoints/ plans directly. Any
// other function may pass buffers through calls and control flow, which
// Functions/ follows. Both give the planner plain intervals.
//===----------------------------------------------------------------------===//

#include "Functions/PlanFunction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "snug/Analysis/Entry/EntryPoint.h"
#include "snug/Passes/Memory.h"

namespace snug {
#define GEN_PASS_DEF_PLANMEMORYPASS
#include "snug/Passes/Memory.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

/// In device code an allocation may be shared by the threads of a workgroup.
static bool canPlan(Operation *function) {
  return isa_and_present<func::FuncOp>(function) &&
         !function->getParentOfType<gpu::GPUModuleOp>();
}

static LogicalResult planModule(ModuleOp module, const ArenaOptions &options) {
  SmallVector<func::FuncOp> functions;
  module.walk([&](Operation *op) {
    if (canPlan(op) && !cast<func::FuncOp>(op).isExternal())
      functions.push_back(cast<func::FuncOp>(op));
    auto alloc = dyn_cast<memref::AllocOp>(op);
    if (alloc && !canPlan(alloc->getParentOfType<FunctionOpInterface>()))
      explainUnplanned(alloc, "it is not in a 'func.func' of the host");
  });

  BufferFlow flow(module);
  bool planned = true;
  for (func::FuncOp function : functions)
    planned &= succeeded(isEntryPoint(function)
                             ? planEntryPoint(function, options)
                             : planFunction(function, flow, options));
  return success(planned);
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
    if (failed(planModule(
            module,
            {{.method = *method, .effort = effort}, alignment, explain})))
      signalPassFailure();
  }
};
} // namespace
