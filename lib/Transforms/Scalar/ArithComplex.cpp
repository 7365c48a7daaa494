//===- ArithComplex.cpp - Complex numbers as pairs of formulas ------------===//

#include "snug/Transforms/Scalar/ArithComplex.h"

#include <numbers>

using namespace mlir;
using namespace snug;

ArithComplex snug::computeUnitRoot(ArithValue step, int64_t steps, Type type) {
  // The nearest count of right angles leaves at most an eighth of a turn.
  ArithValue quadrant = step.like(0);
  for (int64_t eighths = 1; eighths < 8; eighths += 2)
    quadrant = quadrant +
               (step >= llvm::divideCeilSigned(steps * eighths, 8)).resize(32);
  ArithValue angle = (step * 4 - quadrant * steps).to<arith::SIToFPOp>(type) *
                     (std::numbers::pi / 2 / double(steps));

  ArithValue square = angle * angle, one = angle.like(1);
  ArithValue cosine = one, sine = one;
  for (int power = type.isF64() ? 16 : 10; power > 0; power -= 2) {
    cosine = one - cosine * square * (1.0 / (power * (power - 1)));
    sine = one - sine * square * (1.0 / (power * (power + 1)));
  }
  sine = sine * angle;

  ArithValue isEven = (quadrant & 1).equals(0);
  ArithValue isUpper = (quadrant & 2).equals(0);
  ArithValue across = isEven.select(cosine, -sine);
  ArithValue up = isEven.select(sine, cosine);
  return {isUpper.select(across, -across), isUpper.select(-up, up)};
}
