//===- ConvertKernel.h - From a built kernel to SPIR-V ----------*- C++ -*-===//

#ifndef SNUG_PASSES_SPIRV_CONVERT_CONVERTKERNEL_H
#define SNUG_PASSES_SPIRV_CONVERT_CONVERTKERNEL_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "snug/Format/Target.h"

namespace snug {

/// Expands the ops that would give other results in a wider type.
void expandBeforeWidening(mlir::gpu::GPUFuncOp function);

/// Holds narrow integers sign-extended in i32, and f16 and bf16 in f32, and
/// rounds after each op as the narrow type would.
void widenNarrowTypes(mlir::gpu::GPUFuncOp function, const Target &target);

/// Leaves only the arithmetic that upstream converts to SPIR-V for `target`,
/// and that drivers get right.
mlir::LogicalResult legalizeArithmetic(mlir::gpu::GPUFuncOp function,
                                       const Target &target);

/// Converts `kernels`, which holds one function, to a module beside it.
mlir::FailureOr<mlir::spirv::ModuleOp>
convertToSPIRV(mlir::gpu::GPUModuleOp kernels, const Target &target);

} // namespace snug

#endif // SNUG_PASSES_SPIRV_CONVERT_CONVERTKERNEL_H
