//===- InlineCalls.cpp - Inline every call --------------------------------===//

#include "ImportSteps.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace snug;

namespace {
class Inliner {
public:
  explicit Inliner(ModuleOp module) : symbols(module) {}

  /// Callees go first, so that each body is expanded once.
  void expand(func::FuncOp function) {
    if (!started.insert(function).second)
      return;
    function.walk([&](func::CallOp call) { inlineCall(call); });
    finished.insert(function);
  }

  bool hasFailed = false;

private:
  void refuse(Operation *op, const Twine &message) {
    emitError(op->getLoc(), message);
    hasFailed = true;
  }

  void inlineCall(func::CallOp call) {
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    std::string prefix = "cannot inline the call of @";
    if (!callee || callee.isExternal())
      return refuse(call, prefix + call.getCallee() + ": it has no body");
    expand(callee);
    if (!finished.contains(callee))
      return refuse(call, prefix + call.getCallee() + ": it is recursive");
    if (!callee.getBody().hasOneBlock())
      return refuse(call, prefix + call.getCallee() + ": it has branches");

    OpBuilder builder(call);
    IRMapping mapping;
    mapping.map(callee.getArguments(), call.getOperands());
    for (Operation &op : callee.front().without_terminator())
      builder.clone(op, mapping);
    for (auto [result, returned] : llvm::zip_equal(
             call.getResults(), callee.front().getTerminator()->getOperands()))
      result.replaceAllUsesWith(mapping.lookup(returned));
    call.erase();
  }

  SymbolTable symbols;
  DenseSet<Operation *> started, finished;
};
} // namespace

LogicalResult snug::inlineCalls(ModuleOp module) {
  Inliner inliner(module);
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPublic())
      inliner.expand(function);

  // A call that could not be inlined still needs its callee.
  if (inliner.hasFailed)
    return failure();
  for (auto function :
       llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
    if (!function.isPublic())
      function.erase();
  return success();
}
