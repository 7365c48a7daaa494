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
    ReturnedArguments returned = findReturnedArguments(getOperation(), symbols);
    getOperation().walk([&](func::FuncOp function) {
      if (!function.isExternal() && failed(check(function, returned, symbols)))
        signalPassFailure();
    });
    markAllAnalysesPreserved();
  }

  static LogicalResult check(func::FuncOp function,
                             const ReturnedArguments &returned,
                             SymbolTableCollection &symbols) {
    bool isEntryPoint = !function.getOps<ReceiveOp>().empty();
    int64_t alignmentBytes =
        isEntryPoint ? getTarget(function).alignmentBytes : 1;
    Plan plan;
    if (failed(readPlan(function, alignmentBytes, plan)))
      return failure();
    if (plan.buffers.empty())
      return success();
    return isEntryPoint ? verifyEntryPoint(function, plan)
                        : verifyFunction(function, plan, returned, symbols);
  }
};
} // namespace
