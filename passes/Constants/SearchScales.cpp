//===- SearchScales.cpp - The scale of least error for each group ---------===//
// Each candidate takes the element of largest magnitude to about the lowest
// code, so zero is exact and all codes are used. It is then refitted by least
// squares to the codes that it gives, and the one of least error wins. The
// first is left as it is, so the search never does worse than plain rounding.
// The candidates are the lanes of a vector, and need no buffer.
//===----------------------------------------------------------------------===//

#include "SearchScales.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "snug/Analysis/Index/ElementIndex.h"

using namespace mlir;
using namespace snug;

/// How far past the lowest code each candidate puts the extreme element.
constexpr float candidateShifts[] = {
    0,    0,     0.125, -0.125, 0.25, -0.25, 0.375, -0.375,
    0.5F, -0.5F, 0.625, -0.625, 0.75, -0.75, 1,     -1};

static ArithValue roundToBf16(ArithValue real) {
  ArithValue bits = real.toBits();
  return ((bits + 0x7fff + ((bits >> 16) & 1)) & ~0xffff)
      .to<arith::BitcastOp>(real.getElementType());
}

namespace {
/// The elements of the group at `position` among the groups.
class ElementGroup {
public:
  using Step = function_ref<ArithValues(ArithValue, const ArithValues &)>;

  ElementGroup(ImplicitLocOpBuilder &body, Value weight,
               ArrayRef<int64_t> groups, ValueRange position)
      : body(body), weight(weight) {
    for (auto [number, size, extent] :
         llvm::zip_equal(position, groups, getShape(weight))) {
      ArithValue start = ArithValue(body, number) * size;
      starts.push_back(start);
      ends.push_back((start + size).apply<arith::MinSIOp>(extent));
    }
  }

  /// Passes `initial` through `step` for each element, in row-major order.
  ArithValues fold(const ArithValues &initial, Step step) {
    SmallVector<Value> ones(starts.size(),
                            arith::ConstantIndexOp::create(body, 1));
    auto wrap = [&](ValueRange values) {
      ArithValues numbers;
      for (Value value : values)
        numbers.emplace_back(body, value);
      return numbers;
    };
    scf::LoopNest nest = scf::buildLoopNest(
        body, body.getLoc(), starts, ends, ones,
        llvm::to_vector_of<Value>(initial),
        [&](OpBuilder &, Location, ValueRange index, ValueRange carried) {
          ArithValue element(body,
                             tensor::ExtractOp::create(body, weight, index));
          return llvm::to_vector_of<Value>(step(toF32(element), wrap(carried)));
        });
    return wrap(nest.results);
  }

private:
  ImplicitLocOpBuilder &body;
  Value weight;
  SmallVector<Value> starts, ends;
};
} // namespace

static ArithValue searchScale(ImplicitLocOpBuilder &body, ElementGroup &group,
                              CodeRange range) {
  auto type = VectorType::get(std::size(candidateShifts), body.getF32Type());
  auto toLanes = [&](Value scalar) {
    return ArithValue(body, vector::BroadcastOp::create(body, type, scalar));
  };
  auto getLanes = [&](ShapedType lanes, auto values) {
    return ArithValue(body, arith::ConstantOp::create(
                                body, DenseElementsAttr::get(lanes, values)));
  };
  ArithValue zero(body,
                  arith::ConstantOp::create(body, body.getF32FloatAttr(0)));
  ArithValue extreme =
      group.fold({zero}, [](ArithValue element, const ArithValues &known) {
        return ArithValues{
            (element.apply<math::AbsFOp>() > known[0].apply<math::AbsFOp>())
                .select(element, known[0])};
      })[0];
  ArithValue shifts = getLanes(type, ArrayRef(candidateShifts));
  ArithValue trials = toLanes(extreme) / (shifts.like(range.lowest) - shifts);

  ArithValue zeros = shifts.like(0);
  ArithValues sums = group.fold(
      {zeros, zeros}, [&](ArithValue element, const ArithValues &known) {
        ArithValue exact = toLanes(element), code = range.round(exact, trials);
        return ArithValues{known[0] + exact * code, known[1] + code * code};
      });
  SmallVector<bool> isRefitted(std::size(candidateShifts), true);
  isRefitted.front() = false;
  ArithValue refits =
      getLanes(type.clone(body.getI1Type()), ArrayRef(isRefitted));
  ArithValue scales =
      roundToBf16((refits & (sums[1] > 0)).select(sums[0] / sums[1], trials));

  // Relative to the extreme, so that no square underflows or overflows.
  ArithValue unit = toLanes(extreme.equals(0).select(1, extreme));
  ArithValues errors = group.fold(
      {zeros, zeros}, [&](ArithValue element, const ArithValues &known) {
        ArithValue exact = toLanes(element);
        ArithValue error = (range.round(exact, scales) * scales - exact) / unit;
        ArithValue square = error * error;
        return ArithValues{known[0] + square,
                           (square > known[1]).select(square, known[1])};
      });
  auto getLane = [&](Value lanes, int64_t lane) {
    return ArithValue(body, vector::ExtractOp::create(body, lanes, lane));
  };
  ArithValue best = getLane(scales, 0), least = getLane(errors[0], 0);
  for (int64_t lane = 1; lane < type.getNumElements(); ++lane) {
    ArithValue error = getLane(errors[0], lane), isBetter = error < least;
    // Clipping an outlier costs a model more than its square says, unless codes
    // are very few.
    if (range.highest >= 7)
      isBetter = isBetter & (getLane(errors[1], lane) <= getLane(errors[1], 0));
    best = isBetter.select(getLane(scales, lane), best);
    least = isBetter.select(error, least);
  }
  return best.to<arith::TruncFOp>(body.getBF16Type());
}

Value snug::searchScales(ImplicitLocOpBuilder &builder, Value weight,
                         ArrayRef<int64_t> groups, CodeRange range) {
  SmallVector<int64_t> counts;
  for (auto [extent, size] : llvm::zip_equal(getShape(weight), groups))
    counts.push_back(llvm::divideCeilSigned(extent, size));
  // A generic would be fused into its reader, and search again for each
  // element.
  return tensor::GenerateOp::create(
      builder, RankedTensorType::get(counts, builder.getBF16Type()),
      ValueRange(),
      [&](OpBuilder &inner, Location location, ValueRange position) {
        ImplicitLocOpBuilder body(location, inner);
        ElementGroup group(body, weight, groups, position);
        tensor::YieldOp::create(body, searchScale(body, group, range));
      });
}
