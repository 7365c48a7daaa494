//===- Registration.cpp - Make the dialect and the passes known -----------===//

#include "snug/Dialect/Bufferization.h"
#include "snug/Dialect/TMTensor.h"
#include "snug/Passes/Passes.h"

#include <mutex>

using namespace mlir;

namespace snug {
#define GEN_PASS_REGISTRATION
#include "snug/Passes/Input.h.inc"
#define GEN_PASS_REGISTRATION
#include "snug/Passes/Constants.h.inc"
#define GEN_PASS_REGISTRATION
#include "snug/Passes/Dispatch.h.inc"
#define GEN_PASS_REGISTRATION
#include "snug/Passes/Budget.h.inc"
#define GEN_PASS_REGISTRATION
#include "snug/Passes/Memory.h.inc"
#define GEN_PASS_REGISTRATION
#include "snug/Passes/SPIRV.h.inc"
} // namespace snug

void snug::registerPasses() {
  // mlir-opt calls both of the plugin's entry points when given both flags.
  static std::once_flag once;
  std::call_once(once, [] {
    registerInputPasses();
    registerConstantsPasses();
    registerDispatchPasses();
    registerBudgetPasses();
    registerMemoryPasses();
    registerSPIRVPasses();
    PassPipelineRegistration<PipelineOptions>(
        "snug-pipeline", "Run all of snug's passes, from linalg to SPIR-V",
        buildPipeline);
  });
}

void snug::registerDialect(DialectRegistry &registry) {
  registry.insert<SnugDialect, tm_tensor::TMTensorDialect>();
  registerBufferizationModels(registry);
}
