//===- ConfigureKernels.cpp - Write each kernel's tiles on it -------------===//
// Choosing is apart from lowering, so that a person or a tuner can see the
// choice and change it.
//===----------------------------------------------------------------------===//

#include "snug/Dialect/TargetAttribute.h"
#include "snug/Passes/SPIRV.h"
#include "snug/Schedules/BuildKernel.h"

namespace snug {
#define GEN_PASS_DEF_CONFIGUREKERNELSPASS
#include "snug/Passes/SPIRV.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

namespace {
struct ConfigureKernelsPass
    : snug::impl::ConfigureKernelsPassBase<ConfigureKernelsPass> {
  void runOnOperation() override {
    Target target = getTarget(getOperation());
    for (auto kernel : getOperation().getOps<KernelOp>())
      if (failed(configureKernel(kernel, target)))
        signalPassFailure();
  }
};
} // namespace
