//===- Sweeps.h - What the schedules of sweeps share ------------*- C++ -*-===//
// Their invocations share nothing, and so need no barrier: each does a serial
// piece of one line. Neighbouring invocations take neighbouring lines, unless
// the axis is the last dimension.
//===----------------------------------------------------------------------===//

#ifndef SNUG_LIB_SCHEDULES_KERNEL_SWEEPS_H
#define SNUG_LIB_SCHEDULES_KERNEL_SWEEPS_H

#include "KernelContext.h"

#include "snug/Dialect/Algorithms.h"
#include "snug/Transforms/Scalar/ArithValue.h"

namespace snug {

/// The most neighbours that an invocation takes at a time.
constexpr int64_t maxSweepWidth = 16;

template <typename Op>
class SweepRules : public ScheduleRules {
public:
  bool takes(mlir::Operation *sweep) const final {
    return llvm::isa_and_present<Op>(sweep);
  }

  bool suits(mlir::Block &body, const Target &) const final {
    mlir::Operation *sweep = findSweep(body);
    return takes(sweep) && canRun(llvm::cast<Op>(sweep));
  }

  llvm::SmallVector<ConfigCandidate>
  listConfigs(KernelOp kernel, const Target &target) const final {
    Config config = chooseConfig(getOp(kernel), target);
    config.try_emplace(
        "invocations",
        std::min<int64_t>(target.maxInvocations,
                          target.tiling == Tiling::Cpu ? 16 : 128));
    return {{config}};
  }

  void build(KernelContext &kernel, ConfigReader &config) const final {
    buildSweep(kernel, getOp(kernel.op), config);
  }

private:
  static Op getOp(KernelOp kernel) {
    return llvm::cast<Op>(findSweep(kernel.getBody().front()));
  }

  virtual bool canRun(Op op) const { return true; }
  /// It may leave out `invocations`.
  virtual Config chooseConfig(Op op, const Target &target) const { return {}; }
  virtual void buildSweep(KernelContext &kernel, Op op,
                          ConfigReader &config) const = 0;
};

/// Builds `body` for an invocation at each index of `shape`.
inline void launchOver(KernelContext &kernel, ConfigReader &config,
                       llvm::ArrayRef<int64_t> shape,
                       llvm::function_ref<void(const Index &)> body) {
  KernelBuilder &builder = kernel.builder;
  int64_t count = llvm::product_of(shape);
  int64_t invocations =
      config.read("invocations", {builder.getTarget().maxInvocations});
  builder.launchEach(
      count, std::min(invocations, count),
      [&](const IndexExpr &number) { body(builder.bindEach(number, shape)); });
}

/// The element of the same line at `position`.
inline Index moveAlong(Index index, unsigned axis, const IndexExpr &position) {
  index[axis] = position;
  return index;
}

/// The word of a record, or the part of a complex number.
inline Index addWord(Index index, int64_t word) {
  index.emplace_back(word);
  return index;
}

/// How many neighbours along `axis` make a wide access, in runs of `run`.
inline int64_t chooseWidth(mlir::Value tensor, unsigned axis, int64_t run,
                           const Target &target) {
  llvm::ArrayRef<int64_t> shape = getShape(tensor);
  int64_t width = getRunLength(target);
  return axis + 1 == shape.size() && shape[axis] % width == 0 &&
                 run % width == 0
             ? width
             : 1;
}

/// A variable for the i32 `position`, clamped to [0, extent).
inline IndexExpr bindPosition(KernelBuilder &builder, ArithValue position,
                              int64_t extent) {
  return builder.bindClamped(
      position.to<mlir::arith::IndexCastOp>(builder.getIndexType()), extent);
}

inline ArithValue emitI32(KernelBuilder &builder, const IndexExpr &expr) {
  return ArithValue(builder, builder.emit(expr)).resize(32);
}

} // namespace snug

#endif // SNUG_LIB_SCHEDULES_KERNEL_SWEEPS_H
