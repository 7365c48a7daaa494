//===- LegalizeArithmetic.cpp - Expand what Vulkan lacks ------------------===//

#include "ConvertKernel.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Transforms/WideIntEmulationConverter.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"
#include "snug/Passes/Rewrites.h"

using namespace mlir;
using namespace snug;

static Value createConstant(ImplicitLocOpBuilder &builder, Type type,
                            int64_t value) {
  return arith::ConstantOp::create(
      builder, type.isFloat() ? TypedAttr(builder.getFloatAttr(type, value))
                              : builder.getIntegerAttr(type, value));
}

static Value isNegative(ImplicitLocOpBuilder &builder, Value value) {
  return arith::CmpIOp::create(builder, arith::CmpIPredicate::slt, value,
                               createConstant(builder, value.getType(), 0));
}

static Value negateIf(ImplicitLocOpBuilder &builder, Value condition,
                      Value value) {
  Value negated = arith::SubIOp::create(
      builder, createConstant(builder, value.getType(), 0), value);
  return arith::SelectOp::create(builder, condition, negated, value);
}

static LogicalResult expandAbsI(math::AbsIOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  rewriter.replaceOp(op, negateIf(builder, isNegative(builder, op.getOperand()),
                                  op.getOperand()));
  return success();
}

static LogicalResult expandTrunc(math::TruncOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  Value magnitude = math::FloorOp::create(
      builder, math::AbsFOp::create(builder, op.getOperand()));
  rewriter.replaceOpWithNewOp<math::CopySignOp>(op, magnitude, op.getOperand());
  return success();
}

/// Long division, a bit at a time. It is unrolled, since a loop would count
/// toward the iterations that an invocation may run.
static std::pair<Value, Value> divideUnsigned(ImplicitLocOpBuilder &builder,
                                              Value dividend, Value divisor) {
  Type type = dividend.getType();
  auto doubleAndAdd = [&](Value value, Value bit) -> Value {
    return arith::OrIOp::create(builder,
                                arith::AddIOp::create(builder, value, value),
                                arith::ExtUIOp::create(builder, type, bit));
  };
  // The quotient's bits enter on the right as the dividend's leave on the left.
  Value quotient = dividend, remainder = createConstant(builder, type, 0);
  for (unsigned bit = 0; bit < type.getIntOrFloatBitWidth(); ++bit) {
    remainder = doubleAndAdd(remainder, isNegative(builder, quotient));
    Value fits = arith::CmpIOp::create(builder, arith::CmpIPredicate::uge,
                                       remainder, divisor);
    remainder = arith::SelectOp::create(
        builder, fits, arith::SubIOp::create(builder, remainder, divisor),
        remainder);
    quotient = doubleAndAdd(quotient, fits);
  }
  return {quotient, remainder};
}

/// Upstream's emulation of i64 has no division.
template <typename Op>
static LogicalResult expandWideDivision(Op op, PatternRewriter &rewriter) {
  if (!op.getType().isInteger(64))
    return failure();
  ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
  auto getSign = [&](Value value) {
    return isa<arith::DivSIOp, arith::RemSIOp>(op)
               ? isNegative(builder, value)
               : createConstant(builder, builder.getI1Type(), 0);
  };
  Value leftSign = getSign(op.getLhs()), rightSign = getSign(op.getRhs());
  Value dividend = negateIf(builder, leftSign, op.getLhs());
  auto [quotient, remainder] = divideUnsigned(
      builder, dividend, negateIf(builder, rightSign, op.getRhs()));
  if (isa<arith::RemSIOp, arith::RemUIOp>(op))
    rewriter.replaceOp(op, negateIf(builder, leftSign, remainder));
  else
    rewriter.replaceOp(
        op,
        negateIf(builder, arith::XOrIOp::create(builder, leftSign, rightSign),
                 quotient));
  return success();
}

static void expandOps(gpu::GPUFuncOp function, const Target &target) {
  RewritePatternSet patterns(function.getContext());
  populateAffineToStdConversionPatterns(patterns);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  populateMathAlgebraicSimplificationPatterns(patterns);
  math::populateExpansionPatterns(patterns, {"exp2", "fpowi", "clampf"});
  // Vulkan lacks some of these. It has tanh, but drivers overflow inside it.
  populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
    return llvm::is_contained({"math.erf", "math.erfc", "math.tanh",
                               "math.atan2", "math.atan", "math.asin",
                               "math.acos", "math.cbrt"},
                              name);
  });
  patterns.add(expandAbsI).add(expandTrunc);
  if (!target.hasInt64)
    patterns.add(expandWideDivision<arith::DivSIOp>)
        .add(expandWideDivision<arith::DivUIOp>)
        .add(expandWideDivision<arith::RemSIOp>)
        .add(expandWideDivision<arith::RemUIOp>);
  (void)applyPatternsGreedily(function, std::move(patterns));
}

/// Upstream's conversion sets a loop's results only in its body, and so leaves
/// them undefined when it runs no iteration.
static void guardEmptyLoops(gpu::GPUFuncOp function) {
  function.walk([](scf::ForOp loop) {
    if (std::optional<APInt> trips = loop.getStaticTripCount();
        trips && !trips->isZero())
      return;
    ImplicitLocOpBuilder builder(loop.getLoc(), loop->getNextNode());
    Value runs =
        arith::CmpIOp::create(builder,
                              loop.getUnsignedCmp() ? arith::CmpIPredicate::ult
                                                    : arith::CmpIPredicate::slt,
                              loop.getLowerBound(), loop.getUpperBound());
    for (auto [result, initial] :
         llvm::zip_equal(loop.getResults(), loop.getInitArgs())) {
      auto guarded = arith::SelectOp::create(builder, runs, result, initial);
      result.replaceAllUsesExcept(guarded, guarded);
    }
  });
}

/// To shift by 0, upstream's emulation shifts the other half by 32, which
/// SPIR-V leaves undefined.
static void guardZeroShifts(gpu::GPUFuncOp function) {
  function.walk([](Operation *op) {
    if (!isa<arith::ShLIOp, arith::ShRUIOp, arith::ShRSIOp>(op) ||
        !op->getResult(0).getType().isInteger(64))
      return;
    ImplicitLocOpBuilder builder(op->getLoc(), op->getNextNode());
    Value amount = op->getOperand(1), shifted = op->getResult(0);
    Value isZero =
        arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, amount,
                              createConstant(builder, amount.getType(), 0));
    auto guarded =
        arith::SelectOp::create(builder, isZero, op->getOperand(0), shifted);
    shifted.replaceAllUsesExcept(guarded, guarded);
  });
}

static LogicalResult emulateI64(gpu::GPUFuncOp function) {
  guardZeroShifts(function);
  arith::WideIntEmulationConverter converter(32);
  ConversionTarget legal(*function.getContext());
  legal.markUnknownOpDynamicallyLegal(
      [&](Operation *op) { return converter.isLegal(op); });
  RewritePatternSet patterns(function.getContext());
  arith::populateArithWideIntEmulationPatterns(converter, patterns);
  scf::populateSCFStructuralTypeConversionsAndLegality(converter, patterns,
                                                       legal);
  return applyPartialConversion(function, legal, std::move(patterns));
}

LogicalResult snug::legalizeArithmetic(gpu::GPUFuncOp function,
                                       const Target &target) {
  widenNarrowTypes(function);
  guardEmptyLoops(function);
  expandOps(function, target);
  if (!target.hasInt64 && failed(emulateI64(function)))
    return failure();
  function.walk([](LoopLikeOpInterface loop) { moveLoopInvariantCode(loop); });
  foldAndMerge(function, RewritePatternSet(function.getContext()));
  return success();
}
