//===- CandidateBuilder.cpp - A program's kernels, for a tuner ------------===//

#include "CandidateBuilder.h"

#include "Fills.h"
#include "snug/Analysis/Entry/EntryTable.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Emit/EmitProgram.h"
#include "snug/Passes/SPIRV.h"
#include "snug/Passes/Tuning.h"
#include "snug/Schedules/BuildKernel.h"

using namespace mlir;
using namespace snug;

/// For each kernel, the default included.
constexpr size_t maxCandidates = 16;

/// The best by their estimates, and so the default first.
static std::vector<tuning::Fields> listCheapest(const KernelUse &use,
                                                const Target &target) {
  std::vector<tuning::Fields> configs;
  for (const ConfigCandidate &candidate :
       rankConfigs(use.kernel, target, use.share)) {
    tuning::Fields fields;
    for (auto [key, value] : candidate.config)
      fields[key.str()] = value;
    if (configs.size() < maxCandidates && !llvm::is_contained(configs, fields))
      configs.push_back(std::move(fields));
  }
  return configs;
}

/// The pipeline will report a body that fails here.
static bool isConfigurable(KernelOp kernel, const Target &target) {
  ScopedDiagnosticHandler silence(kernel.getContext(), [](Diagnostic &) {});
  return succeeded(checkKernel(kernel, target));
}

CandidateBuilder::CandidateBuilder(ModuleOp module)
    : candidates{tuning::getVersion(), getTarget(module)} {
  for (const KernelUse &use : weighKernels(module))
    if (!attr::config.isOn(use.kernel) && takesMadeUpOperands(use.kernel) &&
        isConfigurable(use.kernel, candidates.target))
      add(use);
  candidates.build = [this](size_t kernel, size_t config) {
    std::optional<format::Program> table = startTable(candidates.target);
    return append(kernel, config, *table) ? std::move(table) : std::nullopt;
  };
}

void CandidateBuilder::add(const KernelUse &use) {
  KernelOp kernel = use.kernel;
  DispatchOp dispatch = use.dispatch;
  const Target &target = candidates.target;
  std::vector<tuning::Fields> configs = listCheapest(use, target);
  if (configs.size() < 2)
    return;
  SmallVector<Window> windows = getWindows(dispatch, target);
  candidates.kernels.push_back({getKernelKey(kernel), kernel.getSymName().str(),
                                chooseFills(kernel, windows),
                                std::move(configs)});

  Source &source = sources.emplace_back(Source{kernel});
  format::Dispatch command{.step = 1,
                           .location = formatPortableLocation(kernel.getLoc())};
  for (const Window &window : windows) {
    format::Tensor tensor =
        describeTensor(dispatch->getOperand(window.operands.back()).getType());
    // The launcher would refuse to write dirt into a bool.
    if (tensor.type == format::ElementType::I1)
      tensor.type = format::ElementType::I8;
    tensor.shape = {window.sizeBytes / format::getElementBytes(tensor.type)};
    tensor.offsetBytes =
        llvm::alignTo(source.arenaBytes, target.alignmentBytes);
    source.arenaBytes = tensor.offsetBytes + window.sizeBytes;
    command.bindings.push_back({0, tensor.offsetBytes, window.sizeBytes});
    source.entry.inputs.push_back(tensor);
    if (*llvm::max_element(window.operands) >= dispatch.getInputs().size()) {
      source.entry.results.push_back(tensor);
      source.entry.inputs.back().donated = true;
    }
  }
  source.entry.commands = {command};
}

bool CandidateBuilder::append(size_t kernel, size_t config,
                              format::Program &table) const {
  Source source = sources[kernel];
  MLIRContext *context = source.kernel.getContext();
  // A schedule may list more than fits the target.
  ScopedDiagnosticHandler silence(context, [](Diagnostic &) {});
  OwningOpRef<ModuleOp> module = ModuleOp::create(source.kernel.getLoc());
  setTarget(*module, candidates.target);
  KernelOp copy = source.kernel.clone();
  module->push_back(copy);
  source.entry.name = (copy.getSymName() + "_" + Twine(config)).str();
  copy.setSymName(source.entry.name);
  attr::config.set(
      copy, convertFields(context, candidates.kernels[kernel].configs[config]));
  PassManager manager(context);
  manager.addPass(createLowerToSPIRVPass());
  auto &dispatch = std::get<format::Dispatch>(source.entry.commands.front());
  if (failed(manager.run(*module)) ||
      failed(emitLoneKernel(*module, dispatch, table)))
    return false;
  uint64_t &arenaBytes = table.blocks.front().sizeBytes;
  arenaBytes = std::max(arenaBytes, source.arenaBytes);
  table.entries.push_back(std::move(source.entry));
  return true;
}

format::Program
CandidateBuilder::buildAll(function_ref<void(double)> onProgress) const {
  format::Program table = startTable(candidates.target);
  tuning::Candidates built{candidates.version, candidates.target};
  for (auto [position, listed] : llvm::enumerate(candidates.kernels)) {
    onProgress(double(position) / double(sources.size()));
    if (!append(position, 0, table))
      continue;
    tuning::TunableKernel &kernel = built.kernels.emplace_back(listed);
    kernel.configs.resize(1);
    for (size_t config = 1; config < listed.configs.size(); ++config)
      if (append(position, config, table))
        kernel.configs.push_back(listed.configs[config]);
  }
  table.metadata = {describeCandidates(built)};
  return table;
}
