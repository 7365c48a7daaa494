//===- Compile.cpp - From model files to a .snug file ---------------------===//

#include "snug/Driver/Compile.h"

#include "JoinModels.h"
#include "MarkArguments.h"
#include "Producer.h"
#include "ReadModel.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Emit/EmitProgram.h"
#include "snug/Emit/HtmlReport.h"
#include "snug/Passes/Passes.h"
#include "snug/Support/AtomicFile.h"
#include "snug/Support/Paths.h"
#include "snug/Support/Text.h"
#include "snug/Support/Try.h"
#include "snug/TensorIO/Safetensors.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace snug;

/// One line each. MLIR's own handler would quote source lines, which in a model
/// can be megabytes of weights.
static void printDiagnostic(Diagnostic &diagnostic, llvm::raw_ostream &stream) {
  if (diagnostic.getLocation()->findInstanceOf<FileLineColLoc>())
    stream << escapeControls(formatLocation(diagnostic.getLocation())) << ": ";
  constexpr std::array severities = {"note", "warning", "error", "remark"};
  stream << severities[static_cast<size_t>(diagnostic.getSeverity())] << ": "
         << escapeControls(diagnostic.str(), "\n\t") << "\n";
  for (Diagnostic &note : diagnostic.getNotes())
    printDiagnostic(note, stream);
}

static DialectRegistry createRegistry() {
  DialectRegistry registry;
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerDialect(registry);
  return registry;
}

std::unique_ptr<MLIRContext> snug::createContext(llvm::raw_ostream &errors) {
  auto context = std::make_unique<MLIRContext>(
      createRegistry(), MLIRContext::Threading::DISABLED);
  context->printOpOnDiagnostic(false);
  // So that snug-import can list the ops of other dialects with the rest.
  context->allowUnregisteredDialects();
  context->getDiagEngine().registerHandler([&errors](Diagnostic &diagnostic) {
    printDiagnostic(diagnostic, errors);
  });
  return context;
}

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

static OwningOpRef<ModuleOp> readAndLower(const CompileOptions &options,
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
  buildPipeline(manager, pipeline);
  if (failed(manager.run(*module)) ||
      failed(checkWeightsAreBound(*module, options)))
    return nullptr;
  return module;
}

static bool isHtml(StringRef path) {
  return path.ends_with_insensitive(".html");
}

static Status
checkMetadata(const std::map<std::string, std::string> &metadata) {
  constexpr size_t maxMetadataBytes = 16 << 20;
  size_t sizeBytes = 0;
  for (const auto &[key, value] : metadata) {
    if (key.empty())
      return Error{"a key of metadata is empty"};
    for (StringRef text : {StringRef(key), StringRef(value)})
      if (!llvm::json::isUTF8(text) || text.contains('\0'))
        return Error{"the metadata '" + llvm::json::fixUTF8(key) +
                     "' is not UTF-8 text"};
    sizeBytes += key.size() + value.size();
  }
  if (sizeBytes > maxMetadataBytes)
    return Error{"the metadata has " + std::to_string(sizeBytes) +
                 " bytes, and the limit is " +
                 std::to_string(maxMetadataBytes)};
  return {};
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

static Status checkOptions(const CompileOptions &options) {
  SNUG_TRY(checkMetadata(options.metadata));
  if (options.inputPaths.empty())
    return Error{"there is no input"};
  for (const std::string &request : options.shapes)
    if (!StringRef(request).contains(':'))
      return Error{"shapes start with a function, as in main:1x128,1x128; '" +
                   request + "' has none"};
  for (const std::string &path : options.reportPaths)
    if (!StringRef(path).ends_with_insensitive(".json") && !isHtml(path))
      return Error{"the name of report " + path +
                   " must end in .json or .html"};
  std::vector<std::string> outputs = options.reportPaths;
  outputs.push_back(options.outputPath);
  std::vector<std::string> inputs = options.inputPaths;
  llvm::append_range(inputs, options.weightPaths);
  inputs.push_back(options.basePath);
  // A pipe can be read only once, and binding the weights reports any fault.
  format::Safetensors weights;
  for (const std::string &path : options.weightPaths)
    if (llvm::sys::fs::is_regular_file(path) ||
        llvm::sys::fs::is_directory(path))
      (void)weights.add(path);
  llvm::append_range(inputs, weights.getPaths());
  return checkSparesInputs(outputs, inputs);
}

namespace {
/// A file that has its constants, but neither its table nor its name yet.
struct Draft {
  format::Writer writer;
  EmittedProgram program;
};
} // namespace

static std::optional<Draft> writeDraft(const CompileOptions &options,
                                       const format::Reader *base,
                                       llvm::raw_ostream &errors) {
  std::unique_ptr<MLIRContext> context = createContext(errors);
  OwningOpRef<ModuleOp> module = readAndLower(options, *context);
  if (!module)
    return std::nullopt;
  Result<format::Writer> writer = format::Writer::create(options.outputPath);
  if (!writer.ok()) {
    errors << "error: " << writer.error().message << "\n";
    return std::nullopt;
  }
  FailureOr<EmittedProgram> program = emitProgram(
      *module, *writer, {options.callbacks, base, options.onProgress});
  if (failed(program))
    return std::nullopt;
  for (const auto &[key, value] : options.metadata)
    program->table.metadata.push_back({key, value});
  program->report.compression = getCompression(*module);
  program->report.stateCompression = getStateCompression(*module);
  program->report.budgetSteps = getBudgetSteps(*module);
  return Draft{std::move(*writer), std::move(*program)};
}

/// Which constants a base holds is known only once they are evaluated, so the
/// budget's pass counts them all. The program may well fit without its steps.
static std::optional<Draft> writeFittingDraft(const CompileOptions &options,
                                              const format::Reader *base,
                                              llvm::raw_ostream &errors) {
  if (!base)
    return writeDraft(options, base, errors);
  if (!base->getProgram().streamedConstants.empty())
    errors << "warning: " << options.basePath
           << " streams some of its constants, which cannot be shared\n";
  if (std::optional<uint64_t> budgetBytes = parseSize(options.memoryBudget)) {
    CompileOptions unlimited = options;
    unlimited.memoryBudget.clear();
    std::optional<Draft> draft = writeDraft(unlimited, base, errors);
    if (!draft || draft->program.report.deviceBytes <= *budgetBytes)
      return draft;
  }
  std::optional<Draft> draft = writeDraft(options, base, errors);
  if (draft && draft->program.report.streamedBytes != 0)
    errors
        << "warning: the constants that the budget streams are not shared with "
        << options.basePath << "\n";
  return draft;
}

std::optional<Report> snug::compile(const CompileOptions &options,
                                    llvm::raw_ostream &errors) {
  auto check = [&](const auto &outcome) {
    if (!outcome.ok())
      errors << "error: " << outcome.error().message << "\n";
    return outcome.ok();
  };
  if (!check(checkOptions(options)))
    return std::nullopt;
  std::optional<format::Reader> base;
  if (!options.basePath.empty()) {
    Result<format::Reader> opened = format::Reader::open(options.basePath);
    if (!check(opened))
      return std::nullopt;
    base.emplace(std::move(*opened));
  }

  std::optional<Draft> draft =
      writeFittingDraft(options, base ? &*base : nullptr, errors);
  if (!draft)
    return std::nullopt;
  auto &[writer, program] = *draft;
  if (!check(checkNames(program.table)))
    return std::nullopt;
  program.table.producer = describeProducer(options);

  // All files are written before any takes its name.
  std::vector<AtomicFile> reports;
  for (const std::string &path : options.reportPaths) {
    Result<AtomicFile> file = AtomicFile::create(path);
    std::string text = isHtml(path)
                           ? formatHtml(program.report, options.inputPaths,
                                        options.planner, options.reportTitle)
                           : formatJson(program.report);
    if (!check(file) ||
        !check(file->writeAt(0, std::as_bytes(std::span(text)))))
      return std::nullopt;
    reports.push_back(std::move(*file));
  }
  if (!check(writer.finish(program.table)) ||
      !llvm::all_of(reports,
                    [&](AtomicFile &file) { return check(file.commit()); }))
    return std::nullopt;
  return std::move(program.report);
}
