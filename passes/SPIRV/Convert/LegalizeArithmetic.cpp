//===- LegalizeArithmetic.cpp - Expand what Vulkan lacks ------------------===//

#include "ConvertKernel.h"
#include "MathFunctions.h"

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
#include "snug/Transforms/Rewrites.h"

using namespace mlir;
using namespace snug;

static ArithValue negateIf(ArithValue condition, ArithValue value) {
  return condition.select(-value, value);
}

/// Long division, a bit at a time. It is unrolled, since a loop would count
/// toward the iterations that an invocation may run.
static std::pair<ArithValue, ArithValue> divideUnsigned(ArithValue dividend,
                                                        ArithValue divisor) {
  auto doubleAndAdd = [](ArithValue value, ArithValue bit) {
    return (value + value) | bit.resize(value.getWidth());
  };
  // The quotient's bits enter on the right as the dividend's leave on the left.
  ArithValue quotient = dividend, remainder = dividend.like(0);
  for (unsigned bit = 0; bit < dividend.getWidth(); ++bit) {
    remainder = doubleAndAdd(remainder, quotient < 0);
    ArithValue fits = ~remainder.isBelowUnsigned(divisor);
    remainder = fits.select(remainder - divisor, remainder);
    quotient = doubleAndAdd(quotient, fits);
  }
  return {quotient, remainder};
}

/// Upstream's emulation of i64 has no division.
template <typename Op>
static ArithValues expandWideDivision(Op op, const ArithValues &x) {
  if (!op.getType().isInteger(64))
    return {};
  auto getSign = [&](ArithValue value) {
    return isa<arith::DivSIOp, arith::RemSIOp>(op) ? value < 0
                                                   : (value < 0).like(false);
  };
  ArithValue leftSign = getSign(x[0]), rightSign = getSign(x[1]);
  ArithValue dividend = negateIf(leftSign, x[0]);
  auto [quotient, remainder] =
      divideUnsigned(dividend, negateIf(rightSign, x[1]));
  return {isa<arith::RemSIOp, arith::RemUIOp>(op)
              ? negateIf(leftSign, remainder)
              : negateIf(leftSign ^ rightSign, quotient)};
}

template <typename... Ops>
static void addWideDivisions(RewritePatternSet &patterns) {
  (addExpansion<Ops>(patterns, expandWideDivision<Ops>), ...);
}

/// Constant powers become products, before the general formula can take them.
static void simplifyPowers(gpu::GPUFuncOp function) {
  RewritePatternSet patterns(function.getContext());
  populateMathAlgebraicSimplificationPatterns(patterns);
  math::populateExpansionPatterns(patterns, {"fpowi"});
  (void)applyPatternsGreedily(function, std::move(patterns));
}

/// Upstream's polynomial stops short of 1, which a GELU multiplies by its
/// argument.
static void saturateTanh(gpu::GPUFuncOp function) {
  function.walk([](math::TanhOp op) {
    if (!op.getType().isF32())
      return;
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    ArithValue x(builder, op.getOperand());
    ArithValue curve = x.apply<math::TanhOp>();
    IRRewriter(op).replaceOp(
        op, Value((x > 8).select(1, (x < -8).select(-1, curve))));
  });
}

static void expandOps(gpu::GPUFuncOp function, const Target &target) {
  RewritePatternSet patterns(function.getContext());
  populateAffineToStdConversionPatterns(patterns);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  populateFunctionPatterns(patterns);
  // Vulkan has tanh, but drivers overflow inside it.
  populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
    return llvm::is_contained({"math.erf", "math.erfc", "math.tanh"}, name);
  });
  addExpansion<math::AbsIOp>(patterns, [](auto, const ArithValues &x) {
    return negateIf(x[0] < 0, x[0]);
  });
  if (!target.hasInt64)
    addWideDivisions<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp,
                     arith::RemUIOp>(patterns);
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
    Value shifted = op->getResult(0);
    Value isZero = ArithValue(builder, op->getOperand(1)).equals(0);
    auto guarded =
        arith::SelectOp::create(builder, isZero, op->getOperand(0), shifted);
    shifted.replaceAllUsesExcept(guarded, guarded);
  });
}

namespace {
/// The bits of an f64, on a device that has that type but not i64.
struct SplitBitcast : OpConversionPattern<arith::BitcastOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(arith::BitcastOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    rewriter.replaceOpWithNewOp<spirv::BitcastOp>(
        op, getTypeConverter()->convertType(op.getType()), adaptor.getIn());
    return success();
  }
};
} // namespace

static LogicalResult emulateI64(gpu::GPUFuncOp function) {
  guardZeroShifts(function);
  arith::WideIntEmulationConverter converter(32);
  ConversionTarget legal(*function.getContext());
  legal.markUnknownOpDynamicallyLegal(
      [&](Operation *op) { return converter.isLegal(op); });
  RewritePatternSet patterns(function.getContext());
  arith::populateArithWideIntEmulationPatterns(converter, patterns);
  patterns.add<SplitBitcast>(converter, function.getContext());
  scf::populateSCFStructuralTypeConversionsAndLegality(converter, patterns,
                                                       legal);
  return applyPartialConversion(function, legal, std::move(patterns));
}

/// Mesa 22.3 gives wrong answers for a signed comparison of a constant with an
/// i64 that it sees to be an extended i32. With both sign bits flipped, an
/// unsigned comparison says the same.
static void avoidSignedWideComparisons(gpu::GPUFuncOp function) {
  DenseSet<Value> fromExtensions;
  auto mayBeExtended = [&](Value value) {
    return value.getType().isInteger(64) &&
           (isa<BlockArgument>(value) || fromExtensions.contains(value));
  };
  function.walk([&](Operation *op) {
    bool takesExtended = llvm::any_of(op->getOperands(), mayBeExtended);
    if (takesExtended || op->getNumRegions() != 0 ||
        isa<arith::ExtSIOp, arith::IndexCastOp>(op))
      fromExtensions.insert_range(op->getResults());
    auto comparison = dyn_cast<arith::CmpIOp>(op);
    if (!comparison || !takesExtended)
      return;
    using enum arith::CmpIPredicate;
    for (auto [ofSigned, ofUnsigned] :
         {std::pair(slt, ult), {sle, ule}, {sgt, ugt}, {sge, uge}}) {
      if (comparison.getPredicate() != ofSigned)
        continue;
      comparison.setPredicate(ofUnsigned);
      ImplicitLocOpBuilder builder(op->getLoc(), op);
      for (OpOperand &operand : op->getOpOperands())
        operand.set(ArithValue(builder, operand.get()) ^ INT64_MIN);
    }
  });
}

/// After each fold, upstream's driver asks whether the ops around it are dead,
/// which walks their bodies. Leaving those out keeps a long kernel's time
/// linear.
static void foldInnermostOps(gpu::GPUFuncOp function) {
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    if (op->getNumRegions() == 0)
      ops.push_back(op);
  });
  // The driver starts from the last.
  std::ranges::reverse(ops);
  (void)applyOpPatternsGreedily(
      ops, {},
      GreedyRewriteConfig().setStrictness(
          GreedyRewriteStrictness::ExistingAndNewOps));
}

LogicalResult snug::legalizeArithmetic(gpu::GPUFuncOp function,
                                       const Target &target) {
  expandBeforeWidening(function);
  widenNarrowTypes(function, target);
  guardEmptyLoops(function);
  simplifyPowers(function);
  saturateTanh(function);
  expandOps(function, target);
  if (target.hasInt64)
    avoidSignedWideComparisons(function);
  else if (failed(emulateI64(function)))
    return failure();
  function.walk([](LoopLikeOpInterface loop) { moveLoopInvariantCode(loop); });
  foldInnermostOps(function);
  foldAndMerge(function, RewritePatternSet(function.getContext()));
  return success();
}
