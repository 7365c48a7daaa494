//===- CreateContext.cpp - The dialects, and how diagnostics print --------===//

#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "snug/Analysis/EntryPlan.h"
#include "snug/Driver/Compile.h"
#include "snug/Passes/Passes.h"
#include "snug/Support/Text.h"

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
