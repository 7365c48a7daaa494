//===- VerifySlices.cpp - Check that parallel iterations lie apart --------===//
// The offset of a view is read as a sum, in which each loop contributes a
// stride times the number of its iteration. The views are apart if each stride
// passes all that the smaller strides reach.
//===----------------------------------------------------------------------===//

#include "Verify.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/DynamicAPInt.h"

using namespace mlir;
using namespace snug::verify;

using Exact = llvm::DynamicAPInt;

namespace {
/// What tells apart the copies of a parallel region along one dimension.
struct Counter {
  Operation *loop = nullptr;
  /// Null for the number of a thread, or if it is not known.
  Value value;
  std::optional<int64_t> first, end, step;

  bool isCounted() const { return first && end && step > 0; }
  Exact countSteps() const {
    return std::max(Exact(0), (Exact(*end) - *first - 1) / *step);
  }
};

/// A stride for each counter, and then a constant.
using Sum = SmallVector<Exact>;
} // namespace

bool snug::verify::isParallel(Operation *op) {
  return isa<scf::ForallOp, scf::ParallelOp, affine::AffineParallelOp,
             omp::ParallelOp, gpu::LaunchOp>(op);
}

static void addCounters(Operation *op, Limits &limits,
                        SmallVector<Counter> &counters) {
  auto getConstant = [](AffineMap map) -> std::optional<int64_t> {
    if (!map.isSingleConstant())
      return std::nullopt;
    return map.getSingleConstantResult();
  };
  if (isa<scf::ForallOp, scf::ParallelOp>(op)) {
    auto loop = cast<LoopLikeOpInterface>(op);
    SmallVector<Value> values = *loop.getLoopInductionVars();
    for (auto [dim, value] : llvm::enumerate(values))
      counters.push_back(
          {op, value, getConstantIntValue((*loop.getLoopLowerBounds())[dim]),
           limits.find((*loop.getLoopUpperBounds())[dim]),
           getConstantIntValue((*loop.getLoopSteps())[dim])});
  } else if (auto loop = dyn_cast<affine::AffineParallelOp>(op)) {
    for (auto [dim, value] : llvm::enumerate(loop.getIVs()))
      counters.push_back({op, value, getConstant(loop.getLowerBoundMap(dim)),
                          getConstant(loop.getUpperBoundMap(dim)),
                          loop.getSteps()[dim]});
  } else if (auto team = dyn_cast<omp::ParallelOp>(op)) {
    Value threads = team.getNumThreads();
    counters.push_back(
        {op, nullptr, 0, threads ? limits.find(threads) : std::nullopt, 1});
  } else if (isParallel(op)) {
    counters.push_back({op});
  }
}

/// The counters of the parallel ops that are around `view` but not its source.
static SmallVector<Counter> findCounters(memref::ViewOp view, Limits &limits) {
  SmallVector<Counter> counters;
  Operation *home = view.getSource().getParentRegion()->getParentOp();
  for (Operation *op = view->getParentOp(); op != home;
       op = op->getParentOp()) {
    auto nest = dyn_cast<omp::LoopNestOp>(op);
    auto team =
        nest && isa<omp::WsloopOp>(op->getParentOp())
            ? dyn_cast<omp::ParallelOp>(op->getParentOp()->getParentOp())
            : nullptr;
    if (!team || team == home || nest.getLoopInclusive() ||
        (team.getNumThreads() && getConstantIntValue(team.getNumThreads()))) {
      addCounters(op, limits, counters);
      continue;
    }
    // The team runs each iteration once, so these tell its threads apart.
    for (auto [dim, value] : llvm::enumerate(nest.getIVs()))
      counters.push_back({op, value,
                          getConstantIntValue(nest.getLoopLowerBounds()[dim]),
                          getConstantIntValue(nest.getLoopUpperBounds()[dim]),
                          getConstantIntValue(nest.getLoopSteps()[dim])});
    op = team;
  }
  return counters;
}

static bool isValueOf(const Counter &counter, Value value) {
  auto call = value.getDefiningOp<func::CallOp>();
  return counter.value == value ||
         (call && call.getCallee() == "omp_get_thread_num" &&
          call->getParentOfType<omp::ParallelOp>() == counter.loop);
}

static std::optional<Sum> readSum(Value value, ArrayRef<Counter> counters,
                                  int &opsLeft) {
  Sum sum(counters.size() + 1);
  if (std::optional<int64_t> constant = getConstantIntValue(value)) {
    sum.back() = *constant;
    return sum;
  }
  for (auto [number, counter] : llvm::enumerate(counters)) {
    if (!isValueOf(counter, value) || !counter.isCounted())
      continue;
    sum[number] = *counter.step;
    sum.back() = *counter.first;
    return sum;
  }
  Operation *op = value.getDefiningOp();
  if (--opsLeft < 0 || !value.getType().isIndex() ||
      !isa_and_present<arith::IndexCastOp, arith::AddIOp, arith::SubIOp,
                       arith::MulIOp, arith::DivUIOp>(op))
    return std::nullopt;
  std::optional<Sum> left = readSum(op->getOperand(0), counters, opsLeft);
  if (!left || isa<arith::IndexCastOp>(op))
    return left;
  std::optional<Sum> right = readSum(op->getOperand(1), counters, opsLeft);
  std::optional<int64_t> factor = getConstantIntValue(op->getOperand(1));
  if (!right)
    return std::nullopt;
  for (auto [term, first, second] : llvm::zip(sum, *left, *right)) {
    if (isa<arith::AddIOp, arith::SubIOp>(op))
      term = isa<arith::AddIOp>(op) ? first + second : first - second;
    else if (isa<arith::MulIOp>(op) && factor)
      term = first * *factor;
    else if (factor > 0 && first >= 0 && first % *factor == 0)
      term = first / *factor;
    else
      return std::nullopt;
  }
  return sum;
}

static int64_t toInteger(const Exact &number) {
  return int64_t(std::clamp(number, Exact(-INT64_MAX), Exact(INT64_MAX)));
}

std::optional<Spread> snug::verify::readSpread(memref::ViewOp view,
                                               int64_t sizeBytes,
                                               Limits &limits) {
  SmallVector<Counter> counters = findCounters(view, limits);
  int opsLeft = 256;
  std::optional<Sum> sum = readSum(view.getByteShift(), counters, opsLeft);
  if (counters.empty() || !sum)
    return std::nullopt;

  Spread spread;
  Exact begin = sum->back(), reach(sizeBytes), divisor = abs(begin);
  auto order = llvm::to_vector(llvm::seq(counters.size()));
  llvm::stable_sort(order, [&](size_t left, size_t right) {
    return abs((*sum)[left]) < abs((*sum)[right]);
  });
  for (size_t number : order) {
    const Counter &counter = counters[number];
    const Exact &stride = (*sum)[number];
    Exact steps = counter.isCounted() ? counter.countSteps() : Exact(1);
    if (steps == 0)
      continue;
    if (abs(stride) < reach && sizeBytes != 0)
      spread.sharingLoop = counter.loop;
    reach += abs(stride) * steps;
    begin += std::min(stride * steps, Exact(0));
    divisor = gcd(divisor, abs(stride));
  }
  spread.bytes = {toInteger(begin), toInteger(begin + reach)};
  spread.divisorBytes = toInteger(divisor);
  return spread;
}

LogicalResult snug::verify::checkApart(memref::ViewOp view,
                                       const Spread &spread) {
  if (!spread.sharingLoop)
    return success();
  InFlightDiagnostic diagnostic = emitError(view.getLoc());
  diagnostic << "buffer at bytes " << spread.bytes
             << " overlaps a live buffer of another iteration";
  diagnostic.attachNote(spread.sharingLoop->getLoc())
      << "the iterations of this op may run at once";
  return diagnostic;
}
