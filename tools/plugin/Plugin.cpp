//===- Plugin.cpp - The dialect and the passes, for a stock mlir-opt ------===//

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
#include "snug/Passes/Passes.h"
#include "llvm/Config/llvm-config.h"

#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>

/// MLIR has no stable ABI, and mlir-opt checks only the plugin API's number,
/// so inside another version the plugin would crash somewhere later. The host's
/// version is looked up by name, since a direct call would reach the LLVM that
/// this library brought along. A host that exports none cannot be checked.
__attribute__((constructor(101))) static void requireSameLLVM() {
  using GetVersion = void (*)(unsigned *, unsigned *, unsigned *);
  void *host = dlopen(nullptr, RTLD_LAZY);
  auto getVersion = reinterpret_cast<GetVersion>(dlsym(host, "LLVMGetVersion"));
  dlclose(host);
  if (!getVersion)
    return;
  unsigned major = 0, minor = 0, patch = 0;
  getVersion(&major, &minor, &patch);
  if (major == LLVM_VERSION_MAJOR)
    return;
  std::fprintf(stderr,
               "error: the snug plugin was built for LLVM %d, but this program "
               "uses LLVM %u; load it into mlir-opt-%d\n",
               LLVM_VERSION_MAJOR, major, LLVM_VERSION_MAJOR);
  std::_Exit(1);
}

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "snug", LLVM_VERSION_STRING,
          [](mlir::DialectRegistry *registry) {
            snug::registerDialect(*registry);
            snug::registerPasses();
          }};
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "snug", LLVM_VERSION_STRING,
          snug::registerPasses};
}
