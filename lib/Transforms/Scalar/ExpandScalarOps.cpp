//===- ExpandScalarOps.cpp - Arithmetic that the host lacks too -----------===//
// Recipes run on the host and kernels on the device. What upstream lowers for
// neither is rewritten here, once for both, on scalars and on whole tensors.
//===----------------------------------------------------------------------===//

#include "snug/Transforms/Scalar/ExpandScalarOps.h"

#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "snug/Transforms/Scalar/ArithValue.h"

using namespace mlir;
using namespace snug;
using arith::RoundingMode;

bool snug::isSmallFloat(Type type) {
  return type.isFloat() && type.getIntOrFloatBitWidth() <= 8;
}

/// Upstream expands the one that is only an exponent.
static bool needsCodec(Type type) {
  return isSmallFloat(type) && !isa<Float8E8M0FNUType>(type);
}

static ArithValue convertFloat(ArithValue real, Type type) {
  return type.getIntOrFloatBitWidth() > real.getWidth()
             ? real.to<arith::ExtFOp>(type)
             : real.to<arith::TruncFOp>(type);
}

static ArithValues expandExtF(arith::ExtFOp op, const ArithValues &x) {
  if (!needsCodec(x[0].getElementType()))
    return {};
  return {
      convertFloat(decodeFloat(x[0].toBits().resize(32), x[0].getSemantics()),
                   getElementTypeOrSelf(op))};
}

/// Rounds to nearest, then steps to the neighbour if `mode` wants that one.
static ArithValue roundInMode(ArithValue wide, Type type, RoundingMode mode) {
  ArithValue bits = wide.to<arith::TruncFOp>(type).toBits();
  auto getMagnitude = [&](ArithValue code) {
    return code.to<arith::BitcastOp>(type)
        .to<arith::ExtFOp>(wide.getElementType())
        .apply<math::AbsFOp>();
  };
  ArithValue exact = wide.apply<math::AbsFOp>(), nearest = getMagnitude(bits);
  ArithValue inward = (nearest > exact).select(bits - 1, bits);
  ArithValue outward = (nearest < exact).select(bits + 1, bits);
  if (mode == RoundingMode::to_nearest_away)
    bits = (getMagnitude(outward) - exact)
               .equals(exact - nearest)
               .select(outward, bits);
  else if (mode == RoundingMode::toward_zero)
    bits = inward;
  else
    bits = (mode == RoundingMode::upward ? wide > 0 : wide < 0)
               .select(outward, inward);
  return bits.to<arith::BitcastOp>(type);
}

static ArithValues expandTruncF(arith::TruncFOp op, const ArithValues &x) {
  auto type = cast<FloatType>(getElementTypeOrSelf(op));
  if (std::optional<RoundingMode> mode = op.getRoundingmode())
    return {mode == RoundingMode::to_nearest_even
                ? x[0].to<arith::TruncFOp>(type)
                : roundInMode(x[0], type, *mode)};
  if (!needsCodec(type))
    return {};
  ArithValue single = convertFloat(x[0], Float32Type::get(op.getContext()));
  return {encodeFloat(single, type.getFloatSemantics())
              .resize(type.getWidth())
              .to<arith::BitcastOp>(type)};
}

/// Wraps as products do. A negative power is 0, unless the base is 1 or -1.
static ArithValue expandIPowI(math::IPowIOp op, const ArithValues &x) {
  ArithValue base = x[0], power = x[1];
  APInt known = APInt::getAllOnes(base.getWidth());
  matchPattern(op.getRhs(), m_ConstantInt(&known));
  ArithValue product = base.like(1), square = base;
  for (unsigned bit = 0; bit < known.getActiveBits();
       ++bit, square = square * square)
    product = ((power >> bit) & 1).equals(0).select(product, product * square);
  return ((power >= 0) | base.equals(1) | base.equals(-1)).select(product, 0);
}

template <typename From, typename To>
static LogicalResult replaceByTwin(From op, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<To>(op, op->getResultTypes(), op->getOperands());
  return success();
}

static LogicalResult replaceIndexConstant(index::ConstantOp op,
                                          PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<arith::ConstantOp>(op, op.getValueAttr());
  return success();
}

void snug::expandScalarOps(ModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  arith::populateExpandScalingExtTruncPatterns(patterns);
  arith::populateExpandF8E8M0Patterns(patterns);
  addExpansion<arith::ExtFOp>(patterns, expandExtF);
  addExpansion<arith::TruncFOp>(patterns, expandTruncF);
  addExpansion<math::IPowIOp>(patterns, expandIPowI);
  // Upstream's expansion swaps the bounds.
  addExpansion<math::ClampFOp>(patterns, [](auto, const ArithValues &x) {
    return x[0].apply<arith::MinimumFOp>(x[2]).apply<arith::MaximumFOp>(x[1]);
  });
  // The lowering of TOSA writes these.
  patterns.add(replaceIndexConstant)
      .add(replaceByTwin<index::AddOp, arith::AddIOp>)
      .add(replaceByTwin<index::SubOp, arith::SubIOp>)
      .add(replaceByTwin<index::MulOp, arith::MulIOp>)
      .add(replaceByTwin<index::DivUOp, arith::DivUIOp>)
      .add(replaceByTwin<index::RemUOp, arith::RemUIOp>)
      .add(replaceByTwin<index::MaxUOp, arith::MaxUIOp>)
      .add(replaceByTwin<index::CastSOp, arith::IndexCastOp>)
      .add(replaceByTwin<index::CastUOp, arith::IndexCastUIOp>);
  (void)applyPatternsGreedily(module, std::move(patterns));
}
