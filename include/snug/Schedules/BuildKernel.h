//===- BuildKernel.h - From a kernel to loops and accesses ------*- C++ -*-===//

#ifndef SNUG_SCHEDULES_BUILDKERNEL_H
#define SNUG_SCHEDULES_BUILDKERNEL_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "snug/Schedules/ScheduleRules.h"

namespace snug {

struct Launch {
  std::array<int32_t, 3> workgroups = {1, 1, 1};
  int32_t invocations = 1;
  int64_t sharedBytes = 0;
};

/// A kernel may read the addresses of its bindings from a variable of this name
/// and type, which its SPIR-V module must then declare.
constexpr llvm::StringLiteral addressTableName = "addresses";
mlir::Type getAddressTableType(mlir::MLIRContext *context);

/// Marks a loop that the driver must not unroll.
constexpr llvm::StringLiteral rolledLoopName = "rolled";

/// The best first. `share` is the kernel's part of its program's work: the
/// smaller it is, the more the driver's memory counts against time.
llvm::SmallVector<ConfigCandidate>
rankConfigs(KernelOp kernel, const Target &target, double share);

/// Reports a body that its schedule cannot take, as one written by hand may be.
mlir::LogicalResult checkKernel(KernelOp kernel, const Target &target);

/// Checks the kernel, and gives it the best configuration unless it has one.
mlir::LogicalResult configureKernel(KernelOp kernel, const Target &target,
                                    double share = 1);

/// Fills the empty `function` as the configuration of `kernel` says. Reports a
/// configuration that the kernel or the target cannot take.
mlir::FailureOr<Launch> buildKernel(KernelOp kernel,
                                    mlir::gpu::GPUFuncOp function,
                                    const Target &target);

} // namespace snug

#endif // SNUG_SCHEDULES_BUILDKERNEL_H
