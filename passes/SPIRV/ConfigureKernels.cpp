//===- ConfigureKernels.cpp - Write each kernel's tiles on it -------------===//
// Choosing is apart from lowering, so that a person or a tuner can see the
// choice and change it. A saved choice may have been edited, so its kernel is
// built once on trial.
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Passes/SPIRV.h"
#include "snug/Passes/Tuning.h"
#include "snug/Schedules/BuildKernel.h"
#include "snug/Schedules/Config.h"
#include "snug/Support/Hash.h"
#include "llvm/Support/Format.h"

namespace snug {
#define GEN_PASS_DEF_CONFIGUREKERNELSPASS
#include "snug/Passes/SPIRV.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

std::string snug::getKernelKey(KernelOp kernel) {
  OwningOpRef<KernelOp> nameless = kernel.clone();
  nameless->setSymName("kernel");
  attr::config.remove(*nameless);
  std::string text, key;
  llvm::raw_string_ostream stream(text);
  // A tool's own flags would otherwise change the text.
  nameless->print(stream, OpPrintingFlags()
                              .printGenericOpForm()
                              .useLocalScope()
                              .enableDebugInfo(false)
                              .printNameLocAsPrefix(false)
                              .printValueUsers(false)
                              .printUniqueSSAIDs(false)
                              .elideLargeElementsAttrs(INT64_MAX)
                              .printLargeElementsAttrWithHex(-1));
  Hash hash = hashBytes(std::as_bytes(std::span(text)));
  llvm::raw_string_ostream(key) << llvm::format_hex_no_prefix(hash.high, 16)
                                << llvm::format_hex_no_prefix(hash.low, 16);
  return key;
}

ConfigAttr snug::convertFields(MLIRContext *context,
                               const tuning::Fields &fields) {
  return convertToAttribute(context, Config(fields.begin(), fields.end()));
}

static double countRuns(Operation *op) {
  double count = 1;
  while (auto loop = op->getParentOfType<scf::ForOp>()) {
    if (std::optional<APInt> trips = loop.getStaticTripCount())
      count *= double(trips->getZExtValue());
    op = loop;
  }
  return count;
}

SmallVector<KernelUse> snug::weighKernels(ModuleOp module) {
  SymbolTable symbols(module);
  llvm::MapVector<KernelOp, KernelUse> uses;
  for (auto function : module.getOps<func::FuncOp>()) {
    llvm::MapVector<KernelOp, double> work;
    function.walk([&](DispatchOp dispatch) {
      auto kernel = symbols.lookup<KernelOp>(dispatch.getKernel().value_or(""));
      if (!kernel)
        return;
      uses.insert({kernel, {kernel, dispatch}});
      work[kernel] += countRuns(dispatch);
    });
    double total = 1;
    for (auto &[kernel, amount] : work)
      total += amount *= double(countWork(kernel.getBody().front()));
    for (auto [kernel, amount] : work)
      uses[kernel].share += amount / total;
  }
  auto sorted = llvm::to_vector(llvm::make_second_range(uses));
  std::ranges::stable_sort(sorted, std::greater(), &KernelUse::share);
  return sorted;
}

/// Why the kernel cannot obey its configuration; empty if it can.
static std::string findRefusal(KernelOp kernel, const Target &target) {
  std::string refusal;
  ScopedDiagnosticHandler handler(
      kernel.getContext(),
      [&](Diagnostic &diagnostic) { refusal = diagnostic.str(); });
  // The driver comes here outside any pass.
  DialectRegistry registry;
  createLowerToSPIRVPass()->getDependentDialects(registry);
  for (StringRef dialect : registry.getDialectNames())
    kernel.getContext()->getOrLoadDialect(dialect);
  OpBuilder builder(kernel.getContext());
  OwningOpRef<gpu::GPUModuleOp> scratch =
      gpu::GPUModuleOp::create(builder, kernel.getLoc(), "kernels");
  builder.setInsertionPointToStart(scratch->getBody());
  auto function =
      gpu::GPUFuncOp::create(builder, kernel.getLoc(), kernel.getSymName(),
                             builder.getFunctionType({}, {}));
  return succeeded(buildKernel(kernel, function, target)) ? "" : refusal;
}

FailureOr<size_t> snug::configureKernels(ModuleOp module,
                                         const tuning::Tuning &tuning,
                                         StringRef tuningPath) {
  Target target = getTarget(module);
  size_t obeyedCount = 0;
  bool hasFailed = false;
  DenseMap<KernelOp, double> shares;
  for (const KernelUse &use : weighKernels(module))
    if (use.share > 0)
      shares[use.kernel] = use.share;
  for (auto kernel : module.getOps<KernelOp>()) {
    bool isOpen = !attr::config.isOn(kernel) && !tuning.choices.empty();
    if (failed(configureKernel(kernel, target, shares.lookup_or(kernel, 1)))) {
      hasFailed = true;
      continue;
    }
    auto choice = isOpen ? tuning.choices.find(getKernelKey(kernel))
                         : tuning.choices.end();
    if (choice == tuning.choices.end())
      continue;
    ConfigAttr own = attr::config.get(kernel);
    attr::config.set(kernel,
                     convertFields(module.getContext(), choice->second.config));
    std::string refusal =
        attr::config.get(kernel) == own ? "" : findRefusal(kernel, target);
    if (refusal.empty()) {
      ++obeyedCount;
      continue;
    }
    attr::config.set(kernel, own);
    emitWarning(kernel.getLoc()) << "the choice " << choice->first << " in "
                                 << tuningPath << " is ignored: " << refusal;
  }
  if (hasFailed)
    return failure();
  return obeyedCount;
}

namespace {
struct ConfigureKernelsPass
    : snug::impl::ConfigureKernelsPassBase<ConfigureKernelsPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    Result<tuning::Tuning> saved = tuning::Tuning{
        .version = tuning::getVersion(), .target = getTarget(module)};
    if (!tuningPath.empty())
      saved = tuning::loadTuning(tuningPath, *saved, [&](StringRef text) {
        emitWarning(module.getLoc(), text);
      });
    if (!saved.ok())
      emitError(module.getLoc(), saved.error().message);
    if (!saved.ok() || failed(configureKernels(module, *saved, tuningPath)))
      signalPassFailure();
  }
};
} // namespace
