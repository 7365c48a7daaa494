//===- PropagateShapes.cpp - Carry static shapes through ops --------------===//
// One walk in program order changes types in place, folds the arithmetic on
// sizes, and verifies each op as it goes. Upstream's canonicalizer would also
// find the shapes, but it evaluates weights, drops attributes, and turns a
// contradiction into invalid IR far from its cause. Known weakness: a size that
// a linalg op or a loop computes stays dynamic.
//===----------------------------------------------------------------------===//

#include "PropagateShapes.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "snug/Dialect/Snug.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace snug;

/// A tensor with more elements is data, not a list of sizes.
constexpr int64_t maxFoldedElements = 64;

static bool isSmall(Type type) {
  auto shaped = dyn_cast<ShapedType>(type);
  return !shaped || (shaped.hasStaticShape() &&
                     shaped.getNumElements() <= maxFoldedElements);
}

static void setTypes(ValueRange values, TypeRange types) {
  for (auto [value, type] : llvm::zip_equal(values, types))
    Value(value).setType(type);
}

/// Makes the users of `value` read a copy of `source`, if that is a constant.
static void forwardConstant(Value source, Value value) {
  if (!isSmall(source.getType()) || !matchPattern(source, m_Constant()))
    return;
  OpBuilder builder(value.getContext());
  builder.setInsertionPointAfterValue(value);
  value.replaceAllUsesWith(
      builder.clone(*source.getDefiningOp())->getResult(0));
}

static void fold(Operation *op) {
  bool readsOnlyTypes = isa<tensor::DimOp, tensor::RankOp, tensor::CastOp>(op);
  if (op->getNumResults() == 0 || op->hasAttr(exposeAttrName) ||
      (!readsOnlyTypes && (!llvm::all_of(op->getOperandTypes(), isSmall) ||
                           !llvm::all_of(op->getResultTypes(), isSmall))))
    return;
  IRRewriter rewriter(op);
  SmallVector<Value> results;
  if (succeeded(rewriter.tryFold(op, results)) && !results.empty())
    rewriter.replaceOp(op, results);
}

namespace {
class Propagator {
public:
  explicit Propagator(SymbolTable &symbols) : symbols(symbols) {}

  /// `operands` are those of the call, if there is one.
  func::FuncOp specialize(func::FuncOp function, TypeRange types,
                          ValueRange operands) {
    func::FuncOp copy = function.clone();
    copy.setPrivate();
    symbols.insert(copy, function->getIterator());
    setTypes(copy.getArguments(), types);
    for (auto [operand, argument] : llvm::zip(operands, copy.getArguments()))
      forwardConstant(operand, argument);
    callers.insert(function);
    if (failed(visit(copy.getBody())))
      return nullptr;
    callers.erase(function);
    copy.setType(FunctionType::get(copy.getContext(), types,
                                   getYielded(copy.getBody()).getTypes()));
    return copy;
  }

private:
  static OperandRange getYielded(Region &region) {
    return region.front().getTerminator()->getOperands();
  }

  LogicalResult visit(Region &region) {
    if (region.hasOneBlock() || region.empty()) {
      for (Operation &op : llvm::make_early_inc_range(region.getOps()))
        if (failed(visit(&op)))
          return failure();
      return success();
    }
    return region.getParentOp()->emitOpError("has branches between blocks");
  }

  /// For a region that may never run, where a false assertion proves nothing.
  LogicalResult visitUncertain(Region &region) {
    llvm::SaveAndRestore restore(isCertain, false);
    return visit(region);
  }

  LogicalResult visit(Operation *op) {
    if (isa<func::ReturnOp>(op))
      return success();
    if (auto call = dyn_cast<func::CallOp>(op))
      return visitCall(call);
    if (auto assertion = dyn_cast<cf::AssertOp>(op))
      return visitAssert(assertion);
    if (auto branch = dyn_cast<scf::IfOp>(op))
      if (std::optional<int64_t> taken =
              getConstantIntValue(branch.getCondition()))
        return visitTakenBranch(branch, *taken != 0);

    if (failed(isa<scf::ForOp, scf::WhileOp, scf::IfOp>(op)
                   ? visitControlFlow(op)
                   : visitPlainOp(op)) ||
        failed(op->getName().verifyInvariants(op)) ||
        failed(op->getName().verifyRegionInvariants(op)))
      return failure();
    fold(op);
    return success();
  }

  LogicalResult visitPlainOp(Operation *op) {
    for (Region &region : op->getRegions())
      if (failed(visit(region)))
        return failure();
    return refineResults(op);
  }

  /// A loop must keep the shapes that it starts with; its verifier checks that.
  LogicalResult visitControlFlow(Operation *op) {
    if (auto loop = dyn_cast<scf::WhileOp>(op)) {
      setTypes(loop.getBeforeArguments(), loop.getInits().getTypes());
      if (failed(visit(loop.getBefore())))
        return failure();
      TypeRange passed(loop.getConditionOp().getArgs());
      setTypes(loop.getAfterArguments(), passed);
      setTypes(loop.getResults(), passed);
      return visitUncertain(loop.getAfter());
    }
    if (auto loop = dyn_cast<scf::ForOp>(op))
      setTypes(loop.getRegionIterArgs(), loop.getInitArgs().getTypes());
    for (Region &region : op->getRegions())
      if (failed(visitUncertain(region)))
        return failure();
    setTypes(op->getResults(), getYielded(op->getRegion(0)).getTypes());
    return success();
  }

  /// The other branch may well contradict the shapes.
  LogicalResult visitTakenBranch(scf::IfOp branch, bool isThen) {
    Region &taken = isThen ? branch.getThenRegion() : branch.getElseRegion();
    if (failed(visit(taken)))
      return failure();
    if (!taken.empty()) {
      SmallVector<Value> results = getYielded(taken);
      taken.front().getTerminator()->erase();
      branch->getBlock()->getOperations().splice(branch->getIterator(),
                                                 taken.front().getOperations());
      // An identity cast stands in as the op whose first result is exposed.
      if (branch->hasAttr(exposeAttrName) && !results.empty() &&
          isa<TensorType>(results[0].getType())) {
        OpBuilder builder(branch);
        results[0] = tensor::CastOp::create(builder, branch.getLoc(),
                                            results[0].getType(), results[0]);
        results[0].getDefiningOp()->setDiscardableAttrs(
            branch->getDiscardableAttrDictionary());
      }
      branch.replaceAllUsesWith(results);
    }
    branch.erase();
    return success();
  }

  LogicalResult visitAssert(cf::AssertOp op) {
    std::optional<int64_t> holds = getConstantIntValue(op.getArg());
    if (holds == 0 && isCertain)
      return emitError(op.getLoc(), "this assertion fails: ") << op.getMsg();
    if (holds.value_or(0) != 0)
      op.erase();
    return success();
  }

  LogicalResult visitCall(func::CallOp call) {
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    if (callee.isExternal() || callers.contains(callee))
      return emitError(call.getLoc(), "cannot follow the call of @")
             << call.getCallee() << ": it "
             << (callee.isExternal() ? "has no body" : "is recursive");
    func::FuncOp copy =
        specialize(callee, call.getOperandTypes(), call.getOperands());
    if (!copy)
      return failure();
    call.setCallee(copy.getSymName());
    setTypes(call.getResults(), copy.getResultTypes());
    for (auto [returned, result] :
         llvm::zip_equal(getYielded(copy.getBody()), call.getResults()))
      forwardConstant(returned, result);
    return success();
  }

  SymbolTable &symbols;
  DenseSet<Operation *> callers;
  bool isCertain = true;
};
} // namespace

func::FuncOp snug::cloneWithShapes(func::FuncOp function, TypeRange types,
                                   SymbolTable &symbols) {
  return Propagator(symbols).specialize(function, types, {});
}
