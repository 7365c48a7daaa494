//===- ArithValue.h - Write arithmetic as formulas --------------*- C++ -*-===//
// Operators that emit arith ops, for the expansions of ops that a device or the
// host lacks. A tensor works as a scalar does, element by element.
//===----------------------------------------------------------------------===//

#ifndef SNUG_TRANSFORMS_SCALAR_ARITHVALUE_H
#define SNUG_TRANSFORMS_SCALAR_ARITHVALUE_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/PatternMatch.h"

namespace snug {

/// A value, and the builder that emits the ops on it. Integers compare as
/// signed, and shift right as unsigned. Every comparison with a NaN is false.
class ArithValue {
public:
  /// A number, or a literal that takes the type of the number that it meets.
  class Operand;

  ArithValue(mlir::ImplicitLocOpBuilder &builder, mlir::Value value)
      : builder(&builder), value(value) {}

  operator mlir::Value() const { return value; }
  mlir::ImplicitLocOpBuilder &getBuilder() const { return *builder; }
  mlir::Type getElementType() const;
  unsigned getWidth() const;
  const llvm::fltSemantics &getSemantics() const;

  /// `operand`, in this number's type.
  ArithValue like(Operand operand) const;

  /// The op on this number and any others.
  template <typename Op, typename... Others>
  ArithValue apply(Others... others) const {
    return {*builder,
            Op::create(*builder, value, mlir::Value(like(others))...)};
  }

  /// The cast `Op`, unless the type is `element` already.
  template <typename Op>
  ArithValue to(mlir::Type element) const {
    if (element == getElementType())
      return *this;
    return {*builder, Op::create(*builder, withElement(element), value)};
  }

  ArithValue toBits() const;
  /// Truncates an integer, or extends it with zeros.
  ArithValue resize(unsigned width) const;

  /// Of a condition.
  ArithValue select(Operand ifTrue, Operand ifFalse) const;
  ArithValue isBelowUnsigned(Operand other) const;

  ArithValue operator+(Operand other) const;
  ArithValue operator-(Operand other) const;
  ArithValue operator*(Operand other) const;
  ArithValue operator/(Operand other) const;
  ArithValue operator&(Operand other) const;
  ArithValue operator|(Operand other) const;
  ArithValue operator^(Operand other) const;
  ArithValue operator<<(Operand other) const;
  ArithValue operator>>(Operand other) const;
  ArithValue operator<(Operand other) const;
  ArithValue operator<=(Operand other) const;
  ArithValue operator>(Operand other) const;
  ArithValue operator>=(Operand other) const;
  ArithValue equals(Operand other) const;
  ArithValue operator-() const;
  ArithValue operator~() const;

private:
  mlir::Type withElement(mlir::Type element) const;
  template <typename FloatOp, typename IntegerOp>
  ArithValue combine(Operand other) const;
  ArithValue compare(mlir::arith::CmpFPredicate ofFloats,
                     mlir::arith::CmpIPredicate ofIntegers,
                     Operand other) const;

  mlir::ImplicitLocOpBuilder *builder;
  mlir::Value value;
};

class ArithValue::Operand {
public:
  Operand(ArithValue number) : value(number) {}
  Operand(std::integral auto literal) : integer(literal), real(literal) {}
  Operand(double literal) : real(literal) {}

private:
  friend ArithValue;
  mlir::Value value;
  int64_t integer = 0;
  double real = 0;
};

// These look at the bits, since a driver may assume that floats are finite.
ArithValue getMagnitudeBits(ArithValue real);
ArithValue isNaN(ArithValue real);
ArithValue isInfinite(ArithValue real);
ArithValue isFinite(ArithValue real);
ArithValue hasSignBit(ArithValue real);
ArithValue copySign(ArithValue magnitude, ArithValue sign);

/// An i32 with the bits of the nearest value to an f32 in a narrower format.
/// Ties go to even. What is too large becomes an infinity, else a NaN, else the
/// largest value, whichever the format has first.
ArithValue encodeFloat(ArithValue real, const llvm::fltSemantics &format);
/// The f32 that such bits stand for.
ArithValue decodeFloat(ArithValue bits, const llvm::fltSemantics &format);

/// The operands of an op, as numbers.
using ArithValues = llvm::SmallVector<ArithValue, 3>;

/// Replaces each `Op` by what `expand` makes of the op and its operands: a
/// number for each result, or none to leave the op alone.
template <typename Op, typename Expand>
void addExpansion(mlir::RewritePatternSet &patterns, Expand expand) {
  struct Expansion : mlir::OpRewritePattern<Op> {
    Expansion(mlir::MLIRContext *context, Expand expand)
        : mlir::OpRewritePattern<Op>(context), expand(expand) {}

    mlir::LogicalResult
    matchAndRewrite(Op op, mlir::PatternRewriter &rewriter) const override {
      mlir::ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
      ArithValues operands;
      for (mlir::Value operand : op->getOperands())
        operands.emplace_back(builder, operand);
      ArithValues results{expand(op, operands)};
      if (results.empty())
        return mlir::failure();
      rewriter.replaceOp(op, llvm::to_vector_of<mlir::Value>(results));
      return mlir::success();
    }

    Expand expand;
  };
  patterns.add<Expansion>(patterns.getContext(), expand);
}

} // namespace snug

#endif // SNUG_TRANSFORMS_SCALAR_ARITHVALUE_H
