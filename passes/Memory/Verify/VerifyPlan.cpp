//===- VerifyPlan.cpp - Check a plan without the planner ------------------===//
// Reads each buffer's place back from the IR, and then looks for a path on
// which two live buffers meet. It is a library of its own, which cannot link
// the planner or the analyses, so that one mistake cannot hide in both.
//===----------------------------------------------------------------------===//

#include "Verify.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Passes/Memory.h"

namespace snug {
#define GEN_PASS_DEF_VERIFYPLANPASS
#include "snug/Passes/Memory.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;
using namespace snug::verify;

namespace {
struct VerifyPlan : snug::impl::VerifyPlanPassBase<VerifyPlan> {
  void runOnOperation() override {
    SymbolTableCollection symbols;
    Plans plans;
    getOperation().walk([&](func::FuncOp function) {
      if (function.isExternal())
        return;
      int64_t alignmentBytes =
          isEntryPoint(function) ? getTarget(function).alignmentBytes : 1;
      Plan plan;
      if (failed(readPlan(function, alignmentBytes, symbols, plan)))
        signalPassFailure();
      else if (!plan.buffers.empty())
        plans.try_emplace(function, std::move(plan));
    });
    if (failed(findCalleeBuffers(getOperation(), plans, symbols)))
      signalPassFailure();
    ReturnedArguments returned = findReturnedArguments(getOperation(), symbols);
    for (auto &[op, plan] : plans) {
      auto function = cast<func::FuncOp>(op);
      if (failed(isEntryPoint(function)
                     ? verifyEntryPoint(function, plan)
                     : verifyFunction(function, plan, returned, symbols)))
        signalPassFailure();
    }
    markAllAnalysesPreserved();
  }

  static bool isEntryPoint(func::FuncOp function) {
    return !function.getOps<ReceiveOp>().empty();
  }
};
} // namespace
