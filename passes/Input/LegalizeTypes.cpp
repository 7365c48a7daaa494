//===- LegalizeTypes.cpp - Narrow f64 that only widens f32 values ---------===//
// Exporters write scalars as f64, and compute a layer norm's variance in it,
// even in an f32 model. Most Vulkan devices lack f64 or run it slowly.
//===----------------------------------------------------------------------===//

#include "ImportSteps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Passes/Input.h"

namespace snug {
#define GEN_PASS_DEF_LEGALIZETYPESPASS
#include "snug/Passes/Input.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

static bool holdsF64(Type type) { return getElementTypeOrSelf(type).isF64(); }

static bool needsAllBits(Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return holdsF64(constant.getType()) &&
           !isa<FloatAttr, SplatElementsAttr>(constant.getValue());
  return isa<arith::BitcastOp, LoadOp, StoreOp, ExposeOp>(op) &&
         (llvm::any_of(op->getOperandTypes(), holdsF64) ||
          llvm::any_of(op->getResultTypes(), holdsF64));
}

static bool joinsF64AndWideInteger(Value real, Value integer) {
  return holdsF64(real.getType()) &&
         getElementTypeOrSelf(integer).getIntOrFloatBitWidth() >= 32;
}

bool snug::hasRealF64(func::FuncOp function) {
  bool found = attr::exactF64.isOn(function) ||
               llvm::any_of(function.getArgumentTypes(), holdsF64) ||
               llvm::any_of(function.getResultTypes(), holdsF64);
  // Integers that pass through f64 would lose bits that f32 lacks.
  bool takesIntegers = false, givesIntegers = false;
  function.walk([&](Operation *op) {
    found |= needsAllBits(op);
    if (isa<arith::SIToFPOp, arith::UIToFPOp>(op))
      takesIntegers |=
          joinsF64AndWideInteger(op->getResult(0), op->getOperand(0));
    if (isa<arith::FPToSIOp, arith::FPToUIOp>(op))
      givesIntegers |=
          joinsF64AndWideInteger(op->getOperand(0), op->getResult(0));
  });
  return found || (takesIntegers && givesIntegers);
}

static void narrowValue(Value value) {
  if (!holdsF64(value.getType()))
    return;
  Type f32 = Float32Type::get(value.getContext());
  auto shaped = dyn_cast<ShapedType>(value.getType());
  value.setType(shaped ? shaped.clone(f32) : f32);
}

static void narrowConstant(arith::ConstantOp op) {
  auto splat = dyn_cast<SplatElementsAttr>(op.getValue());
  auto wide =
      splat ? splat.getSplatValue<FloatAttr>() : cast<FloatAttr>(op.getValue());
  auto narrow =
      FloatAttr::get(getElementTypeOrSelf(op), wide.getValueAsDouble());
  if (splat)
    op.setValueAttr(DenseElementsAttr::get(cast<ShapedType>(op.getType()),
                                           ArrayRef<Attribute>(narrow)));
  else
    op.setValueAttr(narrow);
}

static void narrowFunction(func::FuncOp function) {
  function.walk([](Block *block) {
    llvm::for_each(block->getArguments(), narrowValue);
    for (Operation &op : *block)
      llvm::for_each(op.getResults(), narrowValue);
  });
  function.walk([](Operation *op) {
    if (auto constant = dyn_cast<arith::ConstantOp>(op);
        constant && holdsF64(constant.getValue().getType()))
      narrowConstant(constant);
    if (isa<arith::ExtFOp, arith::TruncFOp>(op) &&
        op->getOperand(0).getType() == op->getResult(0).getType()) {
      op->replaceAllUsesWith(op->getOperands());
      op->erase();
    }
  });
  // The widened copies now equal their sources, as does work done on both.
  simplify(function);
}

namespace {
struct LegalizeTypesPass
    : snug::impl::LegalizeTypesPassBase<LegalizeTypesPass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      widenSums(function);
      if (!hasRealF64(function))
        narrowFunction(function);
    }
  }
};
} // namespace
