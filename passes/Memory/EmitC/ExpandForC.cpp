//===- ExpandForC.cpp - Ops that upstream does not take to C --------------===//

#include "LowerToEmitC.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace snug;

static void expandCopy(memref::CopyOp copy) {
  if (!llvm::all_of(copy->getOperandTypes(), llvm::IsaPred<MemRefType>))
    return;
  IRRewriter rewriter(copy);
  linalg::CopyOp::create(rewriter, copy.getLoc(), copy.getSource(),
                         copy.getTarget());
  copy.erase();
}

static void expandBitcast(arith::BitcastOp op) {
  auto function = op->getParentOfType<func::FuncOp>();
  if (!function || getCTypeName(op.getType()).empty())
    return;
  auto builder =
      ImplicitLocOpBuilder::atBlockBegin(op.getLoc(), &function.front());
  Value bytes = memref::AllocaOp::create(
      builder, MemRefType::get(8, builder.getI8Type()));
  Value start = arith::ConstantIndexOp::create(builder, 0);
  builder.setInsertionPoint(op);
  auto viewAs = [&](Type type) -> Value {
    return memref::ViewOp::create(builder, MemRefType::get({}, type), bytes,
                                  start, ValueRange());
  };
  memref::StoreOp::create(builder, op.getIn(), viewAs(op.getIn().getType()),
                          ValueRange());
  op.replaceAllUsesWith(Value(
      memref::LoadOp::create(builder, viewAs(op.getType()), ValueRange())));
  op.erase();
}

static void expandAbsolute(math::AbsIOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Value zero =
      arith::ConstantOp::create(builder, builder.getZeroAttr(op.getType()));
  Value negated = arith::SubIOp::create(builder, zero, op.getOperand());
  op.replaceAllUsesWith(
      Value(arith::MaxSIOp::create(builder, op.getOperand(), negated)));
  op.erase();
}

/// A true `i1` is -1 to a signed op, but a true `bool` is 1.
static void widenSignedFlags(Operation *op) {
  auto compare = dyn_cast<arith::CmpIOp>(op);
  if (!(isa<arith::ExtSIOp, arith::SIToFPOp, arith::IndexCastOp>(op) ||
        (compare && arith::stringifyCmpIPredicate(compare.getPredicate())
                        .starts_with("s"))) ||
      !op->getOperand(0).getType().isInteger(1))
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Type wide = isa<arith::ExtSIOp>(op) ? op->getResult(0).getType()
                                      : builder.getI32Type();
  Value ones = arith::ConstantIntOp::create(builder, wide, -1);
  Value zero = arith::ConstantIntOp::create(builder, wide, 0);
  for (OpOperand &operand : op->getOpOperands())
    operand.set(arith::SelectOp::create(builder, operand.get(), ones, zero));
  if (isa<arith::ExtSIOp>(op))
    IRRewriter(op).replaceOp(op, op->getOperand(0));
}

void snug::expandForC(ModuleOp module) {
  // Outlining and OpenMP leave regions that only need inlining.
  MLIRContext *context = module.getContext();
  RewritePatternSet patterns(context);
  scf::ExecuteRegionOp::getCanonicalizationPatterns(patterns, context);
  memref::AllocaScopeOp::getCanonicalizationPatterns(patterns, context);
  (void)applyPatternsGreedily(module, std::move(patterns));
  module.walk([](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case(expandCopy)
        .Case(expandBitcast)
        .Case(expandAbsolute)
        .Default(widenSignedFlags);
  });
}
