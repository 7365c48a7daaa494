//===- ExpandScan.cpp - A scan as totals, their scan, and runs ------------===//
// One sweep totals each run of a line. The scan of those totals gives each run
// its carry, and a last sweep scans the runs from there. The input is read
// twice and the result written once; the order of terms is kept, and the body
// needs no neutral element. The runs do not depend on the target or on the
// number of lines, so neither does the rounding.
//===----------------------------------------------------------------------===//

#include "Expansions.h"

using namespace mlir;
using namespace snug;

constexpr int64_t scannedRun = 64;

namespace {
struct ScanExpansion {
  enum class Gives : uint8_t { Inclusive, Exclusive, Totals };

  /// A sweep for each input; those that nothing reads will be erased.
  Tensors sweep(ValueRange inputs, ValueRange carries, int64_t run,
                bool isReversed, Gives gives) {
    SmallVector<int64_t> shape(getShape(inputs.front()));
    if (gives == Gives::Totals)
      shape[op.getAxis()] = (shape[op.getAxis()] - 1) / run;
    Tensors results;
    for (auto [component, input] : llvm::enumerate(inputs)) {
      auto runs = ScanRunsOp::create(
          builder, RankedTensorType::get(shape, getElementTypeOrSelf(input)),
          op.getAxis(), run, component, isReversed, gives == Gives::Exclusive,
          gives == Gives::Totals, inputs, carries);
      IRMapping mapping;
      op.getCombiner().cloneInto(&runs.getCombiner(), mapping);
      results.push_back(runs);
    }
    return results;
  }

  Tensors scan(ValueRange inputs, ValueRange initial, bool isReversed,
               Gives gives) {
    int64_t length = getShape(inputs.front())[op.getAxis()];
    if (length <= 2 * scannedRun)
      return sweep(inputs, initial, length, isReversed, gives);
    Tensors totals = sweep(inputs, {}, scannedRun, isReversed, Gives::Totals);
    for (auto [first, total] : llvm::zip(initial, totals))
      total = tensor::ConcatOp::create(builder, op.getAxis(),
                                       ValueRange{first, total});
    return sweep(inputs, scan(totals, {}, false, Gives::Inclusive), scannedRun,
                 isReversed, gives);
  }

  ImplicitLocOpBuilder &builder;
  ScanOp op;
};
} // namespace

Tensors snug::expand(ImplicitLocOpBuilder &builder, ScanOp op) {
  Tensors initial;
  for (Value first : op.getInitial())
    initial.push_back(
        createReshape(builder, op.getLoc(), first,
                      withLength(getShape(op.getResult(0)), op.getAxis(), 1)));
  return ScanExpansion{builder, op}.scan(
      op.getInputs(), initial, op.getReverse(),
      op.getExclusive() ? ScanExpansion::Gives::Exclusive
                        : ScanExpansion::Gives::Inclusive);
}
