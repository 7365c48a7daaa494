//===- InlineSymbols.cpp - Inline calls and immutable globals -------------===//

#include "ImportSteps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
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
    function.walk([&](Operation *op) {
      if (auto call = dyn_cast<func::CallOp>(op))
        inlineCall(call);
      else if (auto load = dyn_cast<ml_program::GlobalLoadOp>(op))
        inlineGlobal(load, load.getGlobal());
      else if (auto load = dyn_cast<ml_program::GlobalLoadConstOp>(op))
        inlineGlobal(load, load.getGlobal());
    });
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

  void inlineGlobal(Operation *load, SymbolRefAttr name) {
    auto global = symbols.lookup<ml_program::GlobalOp>(name.getLeafReference());
    if (!global || global.getIsMutable())
      return;
    Value loaded = load->getResult(0);
    if (!global.getValue() || !arith::ConstantOp::isBuildableWith(
                                  *global.getValue(), loaded.getType()))
      return;
    OpBuilder builder(load);
    loaded.replaceAllUsesWith(arith::ConstantOp::create(
        builder, global.getLoc(), cast<TypedAttr>(*global.getValue())));
    load->erase();
  }

  SymbolTable symbols;
  DenseSet<Operation *> started, finished;
};
} // namespace

LogicalResult snug::inlineSymbols(ModuleOp module) {
  Inliner inliner(module);
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPublic())
      inliner.expand(function);

  SymbolTableCollection tables;
  SymbolUserMap users(tables, module);
  auto isInDeadFunction = [&](Operation *user) {
    auto function = user->getParentOfType<func::FuncOp>();
    return function && !function.isPublic();
  };
  SmallVector<Operation *> unused;
  for (Operation &op : *module.getBody()) {
    auto function = dyn_cast<func::FuncOp>(op);
    if ((function ? !function.isPublic() : isa<ml_program::GlobalOp>(op)) &&
        llvm::all_of(users.getUsers(&op), isInDeadFunction))
      unused.push_back(&op);
  }
  for (Operation *op : unused)
    op->erase();
  return failure(inliner.hasFailed);
}
