//===- Compile.cpp - From model files to a .snug file ---------------------===//

#include "snug/Driver/Compile.h"

#include "CandidateBuilder.h"
#include "CheckOptions.h"
#include "JoinModels.h"
#include "MarkArguments.h"
#include "Producer.h"
#include "ReadModel.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Emit/EmitProgram.h"
#include "snug/Emit/HtmlReport.h"
#include "snug/Passes/Passes.h"
#include "snug/Passes/Tuning.h"
#include "snug/Support/AtomicFile.h"
#include "snug/Support/Text.h"
#include "snug/Support/Try.h"
#include "snug/Tuning/Tuner.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace snug;

OwningOpRef<ModuleOp> snug::readModels(ArrayRef<std::string> paths,
                                       MLIRContext &context) {
  std::vector<Model> models;
  for (const std::string &path : paths) {
    OwningOpRef<ModuleOp> module = readModel(path, context);
    if (!module)
      continue;
    if (llvm::any_of(module->getOps<func::FuncOp>(),
                     [](func::FuncOp function) { return function.isPublic(); }))
      models.push_back({path, std::move(module)});
    else
      emitError(UnknownLoc::get(&context)) << path << " has no public function";
  }
  if (models.empty())
    return nullptr;
  bool isComplete = models.size() == paths.size();
  OwningOpRef<ModuleOp> joined = joinModels(std::move(models));
  if (!isComplete)
    attr::unparsed.mark(*joined);
  return joined;
}

/// Runs last, when the weights that nothing uses are gone.
static LogicalResult checkWeightsAreBound(ModuleOp module,
                                          const CompileOptions &options) {
  bool areBound = true;
  for (auto constant : module.getOps<ConstantOp>()) {
    if (!constant.getSource() ||
        options.callbacks.contains(constant.getSource()->str()))
      continue;
    emitError(constant.getLoc(), "weight ")
        << constant.getSourceAttr()
        << (options.weightPaths.empty()
                ? " has no value; give its file with --weights"
                : " is not in " + llvm::join(options.weightPaths, " or "));
    areBound = false;
  }
  return success(areBound);
}

static OwningOpRef<ModuleOp> readAndOutline(const CompileOptions &options,
                                            MLIRContext &context) {
  OwningOpRef<ModuleOp> module = readModels(options.inputPaths, context);
  if (!module)
    return nullptr;
  // What these options name may be in the part that could not be read.
  if (attr::unparsed.isOn(*module) &&
      (!options.shapes.empty() || !options.states.empty()))
    return nullptr;
  if (failed(markArguments(*module, options)))
    return nullptr;
  setTarget(*module, options.target);
  PipelineOptions pipeline;
  pipeline.planner = options.planner;
  pipeline.shapes = options.shapes;
  pipeline.weights = options.weightPaths;
  pipeline.compressWeights = options.weightFormat;
  pipeline.compressState = options.stateFormat;
  pipeline.memoryBudget = options.memoryBudget;
  pipeline.spill = options.spill;
  pipeline.onSearch = options.onSearch;
  pipeline.lookahead = options.lookahead;
  pipeline.freeze = options.frozenStates;
  pipeline.until = options.until;
  pipeline.bounds = options.bounds;
  PassManager manager(&context);
  buildPipelineToKernels(manager, pipeline);
  if (failed(manager.run(*module)) ||
      failed(checkWeightsAreBound(*module, options)))
    return nullptr;
  return module;
}

/// The C API would end a name at the character 0.
static Status checkNames(const format::Program &program) {
  SmallVector<StringRef> names;
  names.reserve(program.states.size());
  for (const format::State &state : program.states)
    names.emplace_back(state.name);
  for (const format::Entry &entry : program.entries) {
    names.emplace_back(entry.name);
    for (const auto *tensors : {&entry.inputs, &entry.results})
      for (const format::Tensor &tensor : *tensors)
        names.emplace_back(tensor.name);
    for (const format::Exposed &exposed : entry.exposed)
      names.emplace_back(exposed.name);
  }
  for (StringRef name : names)
    if (name.contains('\0'))
      return Error{"the name '" + escapeControls(name) +
                   "' has the character 0, which a .snug file cannot hold"};
  return {};
}

static bool check(const auto &outcome, llvm::raw_ostream &errors) {
  if (!outcome.ok())
    errors << "error: " << escapeControls(outcome.error().message) << "\n";
  return outcome.ok();
}

static tuning::Warn warnTo(llvm::raw_ostream &errors) {
  return [&errors](const std::string &text) {
    errors << "warning: " << escapeControls(text) << "\n";
  };
}

namespace {
/// A file that has its constants, but neither its table nor its name yet.
struct Draft {
  format::Writer writer;
  EmittedProgram program;
  /// The program of `candidatesPath`.
  format::Program candidates;
};

/// The files besides models that the options name, once read.
struct Companions {
  std::optional<format::Reader> base;
  tuning::Tuning tuning;
};
} // namespace

/// A tuner reads its file itself, since it knows the device.
static Result<Companions> readCompanions(const CompileOptions &options,
                                         llvm::raw_ostream &errors) {
  Companions companions{
      .tuning = {.version = tuning::getVersion(), .target = options.target}};
  if (!options.basePath.empty()) {
    SNUG_TRY_LET(base, format::Reader::open(options.basePath));
    companions.base = base;
  }
  if (!options.tuningPath.empty() && !options.tune) {
    SNUG_TRY_LET(saved, tuning::loadTuning(options.tuningPath,
                                           companions.tuning, warnTo(errors)));
    companions.tuning = saved;
  }
  return companions;
}

/// Also fills `candidates`, if the options ask for them.
static LogicalResult tuneAndLower(ModuleOp module,
                                  const CompileOptions &options,
                                  Result<tuning::Tuning> chosen,
                                  format::Program &candidates,
                                  llvm::raw_ostream &errors) {
  auto show = [&](double doneShare, const std::string &text) {
    if (options.onTuning)
      options.onTuning(doneShare, text);
  };
  if (!options.candidatesPath.empty())
    candidates = CandidateBuilder(module).buildAll(
        [&](double doneShare) { show(doneShare, "building candidates"); });
  if (options.tune)
    chosen = tuning::tune(CandidateBuilder(module).getCandidates(),
                          {.path = options.tuningPath,
                           .limitSeconds = options.tuneSeconds.value_or(
                               tuning::defaultLimitSeconds),
                           .warn = warnTo(errors),
                           .onProgress = show});
  if (!check(chosen, errors))
    return failure();
  FailureOr<size_t> count =
      configureKernels(module, *chosen, options.tuningPath);
  if (failed(count))
    return failure();
  if (!options.tune && !chosen->device.empty())
    show(1, llvm::formatv("{0} of {1} kernels were tuned on {2}", *count,
                          llvm::range_size(module.getOps<KernelOp>()),
                          chosen->device));
  PassManager manager(module.getContext());
  manager.addPass(createLowerToSPIRVPass());
  return manager.run(module);
}

static std::optional<Draft> writeDraft(const CompileOptions &options,
                                       const Companions &companions,
                                       llvm::raw_ostream &errors) {
  std::unique_ptr<MLIRContext> context = createContext(errors);
  OwningOpRef<ModuleOp> module = readAndOutline(options, *context);
  if (!module)
    return std::nullopt;
  Result<format::Writer> writer = format::Writer::create(options.outputPath);
  format::Program candidates;
  if (!check(writer, errors) ||
      failed(tuneAndLower(*module, options, companions.tuning, candidates,
                          errors)))
    return std::nullopt;
  const format::Reader *base = companions.base ? &*companions.base : nullptr;
  FailureOr<EmittedProgram> program = emitProgram(
      *module, *writer, {options.callbacks, base, options.onProgress});
  if (failed(program))
    return std::nullopt;
  for (const auto &[key, value] : options.metadata)
    program->table.metadata.push_back({key, value});
  program->report.compression = getCompression(*module);
  program->report.stateCompression = getStateCompression(*module);
  program->report.budgetSteps = getBudgetSteps(*module);
  return Draft{std::move(*writer), std::move(*program), std::move(candidates)};
}

/// Which constants a base holds is known only once they are evaluated, so the
/// budget's pass counts them all. The program may well fit without its steps.
static std::optional<Draft> writeFittingDraft(const CompileOptions &options,
                                              const Companions &companions,
                                              llvm::raw_ostream &errors) {
  if (!companions.base)
    return writeDraft(options, companions, errors);
  if (!companions.base->getProgram().streamedConstants.empty())
    errors << "warning: " << options.basePath
           << " streams some of its constants, which cannot be shared\n";
  if (std::optional<uint64_t> budgetBytes = parseSize(options.memoryBudget)) {
    CompileOptions unlimited = options;
    unlimited.memoryBudget.clear();
    // The kernels of a draft that may be dropped are not worth timing.
    unlimited.tune = false;
    std::optional<Draft> draft = writeDraft(unlimited, companions, errors);
    unlimited.tune = options.tune;
    if (!draft || draft->program.report.deviceBytes <= *budgetBytes)
      return draft && options.tune ? writeDraft(unlimited, companions, errors)
                                   : std::move(draft);
  }
  std::optional<Draft> draft = writeDraft(options, companions, errors);
  if (draft && draft->program.report.streamedBytes != 0)
    errors
        << "warning: the constants that the budget streams are not shared with "
        << options.basePath << "\n";
  return draft;
}

/// All files are written before any takes its name.
static Status finishDraft(Draft &draft, const CompileOptions &options) {
  auto &[table, report] = draft.program;
  SNUG_TRY(checkNames(table));
  table.producer = draft.candidates.producer = describeProducer(options);

  std::vector<AtomicFile> files;
  auto add = [&](const std::string &path, const auto &contents) -> Status {
    SNUG_TRY_LET(file, AtomicFile::create(path));
    return files.emplace_back(std::move(file))
        .writeAt(0, std::as_bytes(std::span(contents)));
  };
  for (const std::string &path : options.reportPaths)
    SNUG_TRY(add(path, isHtml(path)
                           ? formatHtml(report, options.inputPaths,
                                        options.planner, options.reportTitle)
                           : formatJson(report)));
  if (!options.candidatesPath.empty()) {
    SNUG_TRY_LET(bytes, format::encodeFile(draft.candidates));
    SNUG_TRY(add(options.candidatesPath, bytes));
  }
  SNUG_TRY(draft.writer.finish(table));
  for (AtomicFile &file : files)
    SNUG_TRY(file.commit());
  return {};
}

std::optional<Report> snug::compile(const CompileOptions &options,
                                    llvm::raw_ostream &errors) {
  if (!check(checkOptions(options), errors))
    return std::nullopt;
  Result<Companions> companions = readCompanions(options, errors);
  if (!check(companions, errors))
    return std::nullopt;
  std::optional<Draft> draft = writeFittingDraft(options, *companions, errors);
  if (!draft || !check(finishDraft(*draft, options), errors))
    return std::nullopt;
  return std::move(draft->program.report);
}
