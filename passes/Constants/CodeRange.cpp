//===- CodeRange.cpp - Round floats to signed codes -----------------------===//

#include "CodeRange.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace snug;

ArithValue snug::toF32(ArithValue real) {
  Type f32 = real.getBuilder().getF32Type();
  return real.getWidth() > 32 ? real.to<arith::TruncFOp>(f32)
                              : real.to<arith::ExtFOp>(f32);
}

ArithValue CodeRange::round(ArithValue element, ArithValue scale) const {
  ArithValue steps = element / scale.equals(0).select(1, scale);
  // These also remove a NaN, whose conversion would be undefined.
  steps = (steps < highest).select(steps, highest);
  steps = (steps > lowest).select(steps, lowest);
  // The sum has no bits for a fraction, so it rounds to even.
  constexpr double wholeNumbers = 0x1.8p23;
  return steps + wholeNumbers - wholeNumbers;
}
