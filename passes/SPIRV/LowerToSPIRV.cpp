//===- LowerToSPIRV.cpp - Generate each kernel by its schedule ------------===//
// The schedule builds a `gpu.func` of scalar code in a scratch module. That is
// legalized for the target and converted, and only the result is kept.
//===----------------------------------------------------------------------===//

#include "Convert/ConvertKernel.h"
#include "snug/Analysis/Index/Reductions.h"
#include "snug/Schedules/BuildKernel.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/IR/TargetAndABI.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Passes/SPIRV.h"

namespace snug {
#define GEN_PASS_DEF_LOWERTOSPIRVPASS
#include "snug/Passes/SPIRV.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

static LogicalResult lowerKernel(KernelOp kernel, const Target &target) {
  // A pipeline may leave out snug-configure-kernels.
  if (failed(configureKernel(kernel, target)))
    return failure();
  Location location = kernel.getLoc();
  OwningOpRef<ModuleOp> scratch = ModuleOp::create(location);
  auto builder = OpBuilder::atBlockBegin(scratch->getBody());
  auto kernels = gpu::GPUModuleOp::create(builder, location, "kernels");
  builder.setInsertionPointToStart(kernels.getBody());
  auto function = gpu::GPUFuncOp::create(builder, location, kernel.getSymName(),
                                         builder.getFunctionType({}, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                    builder.getUnitAttr());

  FailureOr<Launch> launch = buildKernel(kernel, function, target);
  if (failed(launch))
    return failure();
  function->setAttr(spirv::getEntryPointABIAttrName(),
                    spirv::getEntryPointABIAttr(builder.getContext(),
                                                {launch->invocations, 1, 1}));
  if (failed(legalizeArithmetic(function, target)))
    return failure();
  FailureOr<spirv::ModuleOp> module = convertToSPIRV(kernels, target);
  if (failed(module))
    return failure();

  module->setSymName(kernel.getSymName());
  attr::workgroups.set(*module,
                       builder.getDenseI32ArrayAttr(launch->workgroups));
  attr::invocations.set(*module,
                        builder.getI64IntegerAttr(launch->invocations));
  attr::sharedBytes.set(*module,
                        builder.getI64IntegerAttr(launch->sharedBytes));
  attr::work.set(
      *module, builder.getI64IntegerAttr(countWork(kernel.getBody().front())));
  (*module)->moveBefore(kernel);
  kernel.erase();
  return success();
}

namespace {
struct LowerToSPIRVPass : snug::impl::LowerToSPIRVPassBase<LowerToSPIRVPass> {
  void runOnOperation() override {
    Target target = getTarget(getOperation());
    for (auto kernel :
         llvm::make_early_inc_range(getOperation().getOps<KernelOp>()))
      if (failed(lowerKernel(kernel, target)))
        signalPassFailure();
  }
};
} // namespace
