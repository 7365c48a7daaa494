//===- Registration.cpp - Make the dialect and the passes known -----------===//

#include "snug/Dialect/Bufferization.h"
#include "snug/Passes/Passes.h"

#include <mutex>

using namespace mlir;

namespace snug {
#define GEN_PASS_REGISTRATION
#include "snug/Passes/Memory.h.inc"
} // namespace snug

void snug::registerPasses() {
  // mlir-opt calls both of the plugin's entry points when given both flags.
  static std::once_flag once;
  std::call_once(once, [] { registerMemoryPasses(); });
}

void snug::registerDialect(DialectRegistry &registry) {
  registry.insert<SnugDialect>();
  registerBufferizationModels(registry);
}
