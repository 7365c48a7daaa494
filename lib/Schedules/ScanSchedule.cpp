//===- ScanSchedule.cpp - An invocation for each run of a scan ------------===//
// It walks its run with the totals in registers, `width` elements at a time.
// Past the end of a line it reads the last elements again, and stores nothing.
//===----------------------------------------------------------------------===//

#include "Kernel/Sweeps.h"

#include <numeric>

using namespace mlir;
using namespace snug;

namespace {
struct RunScanner {
  /// `index` has the number of the run along the axis.
  void scan(const Index &index) {
    KernelBuilder &builder = kernel.builder;
    Value hasCarry = builder.getConstant(builder.getBoolAttr(false));
    Values totals;
    if (op.getCarries().empty()) {
      for (Value input : op.getInputs())
        totals.push_back(builder.getZero(getElementTypeOrSelf(input)));
    } else {
      int64_t lacking = llvm::divideCeilSigned(length, int64_t(op.getRun())) -
                        getShape(op.getCarries().front())[axis];
      IndexExpr carry = index[axis] - lacking;
      hasCarry = builder.isLess(-1, carry);
      totals = readEach(op.getCarries(), moveAlong(index, axis, carry.max(0)));
    }

    int64_t turns = int64_t(op.getRun()) / width;
    totals = builder.loop(
        turns, 1, totals, [&](const IndexExpr &turn, const Values &earlier) {
          return scanGroup(index, index[axis] * turns + turn, earlier,
                           builder.createOrFold<arith::OrIOp>(
                               builder.isLess(0, turn), hasCarry));
        });
    if (op.getTotals())
      store(index, totals[op.getComponent()]);
  }

  Values scanGroup(const Index &line, const IndexExpr &group, Values totals,
                   Value hasTotals) {
    KernelBuilder &builder = kernel.builder;
    int64_t groups = length / width;
    SmallVector<std::pair<Index, Value>> results;
    for (int64_t lane = 0; lane < width; ++lane) {
      IndexExpr step = group.min(groups - 1) * width + lane;
      Index index = moveAlong(
          line, axis, op.getReverse() ? IndexExpr(length - 1) - step : step);
      Values later = readEach(op.getInputs(), index), operands = totals;
      operands.append(later);
      Values joined = kernel.reader.apply(op.getCombiner().front(), operands);
      if (lane == 0)
        for (auto [total, alone] : llvm::zip_equal(joined, later))
          total = builder.select(hasTotals, total, alone);
      results.emplace_back(
          index, (op.getExclusive() ? totals : joined)[op.getComponent()]);
      totals = joined;
    }
    if (!op.getTotals())
      builder.when(builder.isLess(group, groups), [&] {
        for (const auto &[index, value] : results)
          store(index, value);
      });
    return totals;
  }

  Values readEach(ValueRange tensors, const Index &index) {
    return llvm::map_to_vector(tensors, [&](Value tensor) {
      return kernel.reader.read(tensor, index);
    });
  }

  void store(const Index &index, Value value) {
    kernel.buffers.store(kernel.body.getNumArguments(), index, value);
  }

  KernelContext &kernel;
  ScanRunsOp op;
  unsigned axis;
  int64_t length, width;
};

class ScanRules : public SweepRules<ScanRunsOp> {
  bool canRun(ScanRunsOp op) const override {
    return int64_t(op.getRun()) <= maxSerialIterations;
  }

  Config chooseConfig(ScanRunsOp op, const Target &target) const override {
    return {{"width", chooseWidth(op.getInputs().front(), op.getAxis(),
                                  op.getRun(), target)}};
  }

  void buildSweep(KernelContext &kernel, ScanRunsOp op,
                  ConfigReader &config) const override {
    unsigned axis = op.getAxis();
    int64_t length = getShape(op.getInputs().front())[axis], run = op.getRun();
    int64_t width = config.read(
        "width", {.most = maxSweepWidth, .divides = std::gcd(run, length)});
    int64_t runs = llvm::divideCeilSigned(length, run) - op.getTotals();
    launchOver(kernel, config, withLength(getShape(op), axis, runs),
               [&](const Index &index) {
                 RunScanner{kernel, op, axis, length, width}.scan(index);
               });
  }
};
} // namespace

const ScheduleRules &snug::getScanRules() {
  static const ScanRules rules;
  return rules;
}
