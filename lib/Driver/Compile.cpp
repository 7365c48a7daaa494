//===- Compile.cpp - From a model file to a .snug file --------------------===//

#include "snug/Driver/Compile.h"

#include "ReadModel.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Emit/EmitProgram.h"
#include "snug/Emit/HtmlReport.h"
#include "snug/Format/AtomicFile.h"
#include "snug/Passes/Passes.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using namespace snug;

/// One line each. MLIR's own handler would quote source lines, which in a model
/// can be megabytes of weights.
static void printDiagnostic(Diagnostic &diagnostic, llvm::raw_ostream &stream) {
  if (diagnostic.getLocation()->findInstanceOf<FileLineColLoc>())
    stream << formatLocation(diagnostic.getLocation()) << ": ";
  constexpr std::array severities = {"note", "warning", "error", "remark"};
  stream << severities[static_cast<size_t>(diagnostic.getSeverity())] << ": "
         << diagnostic << "\n";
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

static OwningOpRef<ModuleOp> readAndLower(const CompileOptions &options,
                                          MLIRContext &context) {
  OwningOpRef<ModuleOp> module = readModel(options.inputPath, context);
  if (!module)
    return nullptr;
  setTarget(*module, options.target);
  PipelineOptions pipeline;
  pipeline.planner = options.planner;
  PassManager manager(&context);
  buildPipeline(manager, pipeline);
  if (failed(manager.run(*module)))
    return nullptr;
  if (module->getOps<func::FuncOp>().empty()) {
    emitError(UnknownLoc::get(&context))
        << options.inputPath << " has no public function";
    return nullptr;
  }
  return module;
}

static bool isHtml(StringRef path) {
  return path.ends_with_insensitive(".html");
}

static Status checkPaths(const CompileOptions &options) {
  for (const std::string &path : options.reportPaths)
    if (!StringRef(path).ends_with_insensitive(".json") && !isHtml(path))
      return Error{"the name of report " + path +
                   " must end in .json or .html"};
  if (llvm::sys::fs::equivalent(options.inputPath, options.outputPath))
    return Error{"the output " + options.outputPath +
                 " would overwrite the input"};
  return {};
}

std::optional<Report> snug::compile(const CompileOptions &options,
                                    llvm::raw_ostream &errors) {
  auto check = [&](const auto &outcome) {
    if (!outcome.ok())
      errors << "error: " << outcome.error().message << "\n";
    return outcome.ok();
  };
  if (!check(checkPaths(options)))
    return std::nullopt;

  MLIRContext context(createRegistry(), MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  // So that snug-import can list the ops of other dialects with the rest.
  context.allowUnregisteredDialects();
  ScopedDiagnosticHandler printer(&context, [&](Diagnostic &diagnostic) {
    printDiagnostic(diagnostic, errors);
  });
  OwningOpRef<ModuleOp> module = readAndLower(options, context);
  if (!module)
    return std::nullopt;

  Result<format::Writer> writer = format::Writer::create(options.outputPath);
  if (!check(writer))
    return std::nullopt;
  FailureOr<EmittedProgram> program = emitProgram(*module, *writer);
  if (failed(program))
    return std::nullopt;

  // All files are written before any takes its name.
  std::vector<AtomicFile> reports;
  for (const std::string &path : options.reportPaths) {
    Result<AtomicFile> file = AtomicFile::create(path);
    std::string text =
        isHtml(path)
            ? formatHtml(program->report, options.inputPath, options.planner)
            : formatJson(program->report);
    if (!check(file) ||
        !check(file->writeAt(0, std::as_bytes(std::span(text)))))
      return std::nullopt;
    reports.push_back(std::move(*file));
  }
  if (!check(writer->finish(program->table)) ||
      !llvm::all_of(reports,
                    [&](AtomicFile &file) { return check(file.commit()); }))
    return std::nullopt;
  return std::move(program->report);
}
