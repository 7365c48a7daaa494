//===- KernelBuilder.h - Loops, indices and the launch grid -----*- C++ -*-===//
// Builds one `gpu.func` from start to end. Index arithmetic is emitted in the
// outermost block where its operands are known, and once, so that schedules can
// ask for any address anywhere and still get tight inner loops.
//===----------------------------------------------------------------------===//

#ifndef SNUG_LIB_SCHEDULES_KERNEL_KERNELBUILDER_H
#define SNUG_LIB_SCHEDULES_KERNEL_KERNELBUILDER_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "snug/Analysis/Index/IndexExpr.h"
#include "snug/Format/Target.h"
#include "snug/Schedules/BuildKernel.h"

namespace snug {

using Values = llvm::SmallVector<mlir::Value>;

/// The largest divisor of `number` that is at most `limit`.
int64_t findDivisor(int64_t number, int64_t limit);

class KernelBuilder : public mlir::ImplicitLocOpBuilder {
public:
  /// `function` has an empty body.
  KernelBuilder(mlir::gpu::GPUFuncOp function, const Target &target);

  const Target &getTarget() const { return target; }
  mlir::Block &getEntry() const { return entry; }
  const Launch &getLaunch() const { return grid; }

  /// Of all the loops of one invocation, exit tests included.
  int64_t getTripCount() const { return tripCount; }

  /// Sets the grid, and builds `body` for the workgroup's number and the
  /// invocation's. Every invocation of a workgroup runs it, or none does.
  void launch(int64_t workgroups, int64_t invocations,
              llvm::function_ref<void(IndexExpr, IndexExpr)> body);

  /// Builds `body` for each of `count` invocations, `invocations` to a
  /// workgroup. It must have no barrier.
  void launchEach(int64_t count, int64_t invocations,
                  llvm::function_ref<void(IndexExpr)> body);

  /// Threads `state` through `count` iterations, `unroll` to a trip.
  Values loop(int64_t count, int64_t unroll, Values state,
              llvm::function_ref<Values(IndexExpr, Values)> body);

  /// The same for a count that is known only at run time.
  Values loopUpTo(const IndexExpr &count, const Values &state,
                  llvm::function_ref<Values(IndexExpr, Values)> body);

  /// Of later loops. A driver that unrolls one may move all its loads to the
  /// start, and spill them.
  void forbidUnrolling() { mayUnroll = false; }

  /// Visits `values` in numbered runs of `width`. On a CPU device that is a
  /// loop, which moves the rest up after each run: its driver takes time and
  /// memory for each copy of the code.
  void forEachRun(const Values &values, int64_t width,
                  llvm::function_ref<void(IndexExpr, mlir::ValueRange)> visit);

  void when(mlir::Value condition, llvm::function_ref<void()> body);

  mlir::Value allocateShared(int64_t count, mlir::Type element);
  /// Shared memory that is the caller's until the next borrowing of that type,
  /// which waits at a barrier. A loop that borrows needs a barrier after that.
  mlir::Value borrowShared(int64_t count, mlir::Type element);
  /// Orders the workgroup's accesses to its shared memory.
  void barrier();
  /// Makes later barriers order its accesses to buffers too.
  void orderBuffers() { ordersBuffers = true; }

  /// A variable for `value`, which must lie on [0, extent) where it is used.
  IndexExpr bind(mlir::Value value, int64_t extent);
  /// A variable for each coordinate of the row-major `position` in `shape`.
  Index bindEach(const IndexExpr &position, mlir::ArrayRef<int64_t> shape);
  /// A variable for `value`, clamped to [0, extent).
  IndexExpr bindClamped(mlir::Value value, int64_t extent);

  /// What a variable was bound to, if that was emitted; otherwise a constant.
  IndexExpr getDefinition(const IndexAtom &variable) const {
    return definitions.lookup(&variable);
  }

  /// The invocation's number in its subgroup, if the target joins loads and the
  /// workgroup is whole subgroups; otherwise 0.
  const IndexExpr &getLane() const { return lane; }
  /// Whether all lanes share the variable, and it is in range even where no
  /// lane is active.
  bool isSteady(const IndexAtom &variable) const {
    return steady.contains(&variable);
  }

  mlir::Value emit(const IndexExpr &expr);
  mlir::Value getConstant(mlir::TypedAttr value);
  mlir::Value getInteger(mlir::Type type, int64_t value);
  mlir::Value getZero(mlir::Type type) {
    return getConstant(getZeroAttr(type));
  }

  /// These give a constant where the ranges decide.
  mlir::Value isLess(const IndexExpr &left, const IndexExpr &right);
  mlir::Value isWithin(const IndexExpr &expr, int64_t extent);
  mlir::Value both(mlir::Value left, mlir::Value right);
  mlir::Value select(mlir::Value condition, mlir::Value ifTrue,
                     mlir::Value ifFalse);

  /// The same, for a condition that many loaded elements share.
  mlir::Value selectOften(mlir::Value condition, mlir::Value ifTrue,
                          mlir::Value ifFalse);

  /// Whether `value` can be used at the insertion point.
  bool isVisible(mlir::Value value) const;

private:
  IndexExpr bindSteady(mlir::Value value, int64_t extent);
  IndexExpr bindInvocation(int64_t invocations);
  mlir::Value emitAtom(const IndexAtom &atom);
  template <typename Op, typename... Attributes>
  mlir::Value hoist(mlir::Value left, mlir::Value right,
                    Attributes... attributes);

  const Target &target;
  mlir::Block &entry;
  Launch grid;
  int64_t tripCount = 0;
  /// How often the code that is being built runs.
  int64_t repeatCount = 1;
  bool ordersBuffers = false, mayUnroll = true;
  IndexPool pool;
  IndexExpr lane;
  llvm::DenseMap<mlir::Value, mlir::Value> masks;
  llvm::DenseMap<mlir::Type, mlir::Value> borrowed;
  llvm::DenseSet<const IndexAtom *> steady;
  llvm::DenseMap<const IndexAtom *, mlir::Value> variables;
  llvm::DenseMap<mlir::Attribute, mlir::Value> constants;
  std::map<IndexExpr, mlir::Value> emitted;
  llvm::DenseMap<mlir::Value, IndexExpr> formulas;
  llvm::DenseMap<const IndexAtom *, IndexExpr> definitions;
};

} // namespace snug

#endif // SNUG_LIB_SCHEDULES_KERNEL_KERNELBUILDER_H
