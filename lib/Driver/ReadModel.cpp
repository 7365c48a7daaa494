//===- ReadModel.cpp - Parse a model, and explain failures ----------------===//

#include "ReadModel.h"

#include "ParseErrors.h"
#include "ScratchFile.h"
#include "TextWithoutWeights.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/MappedBytes.h"
#include "snug/Passes/Input.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace snug;

/// The string that follows the magic number and the version.
static StringRef getProducer(StringRef bytecode) {
  return bytecode.substr(5, 64).take_while(llvm::isPrint);
}

static OwningOpRef<ModuleOp> readBytecode(llvm::MemoryBufferRef buffer,
                                          MLIRContext &context) {
  // Given a shared manager, the reader leaves resources where they are.
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(
                                  buffer, /*RequiresNullTerminator=*/false),
                              SMLoc());
  std::string cause;
  {
    ScopedDiagnosticHandler capture(&context, [&](Diagnostic &diagnostic) {
      if (cause.empty() &&
          diagnostic.getSeverity() == DiagnosticSeverity::Error)
        cause = diagnostic.str();
    });
    if (auto module =
            parseSourceFile<ModuleOp>(sources, ParserConfig(&context)))
      return module;
  }
  if (context.getLoadedDialect("tosa"))
    cause += ". " + tosaAdvice.str();
  emitError(UnknownLoc::get(&context))
      << buffer.getBufferIdentifier() << ": cannot read this bytecode from '"
      << getProducer(buffer.getBuffer()) << "': " << cause
      << ". snug reads the bytecode of MLIR " << LLVM_VERSION_MAJOR
      << " and older. If it is newer, as torch-mlir's is, save the module as "
         "text instead, with "
         "module.operation.print(file=...); mlir-opt-"
      << LLVM_VERSION_MAJOR << " --emit-bytecode can then make it smaller";
  return nullptr;
}

/// 1 if the `<` or `>` at `at` opens a bracket, -1 if it closes one, and 0 in
/// `<=` and `->`. A `>=` counts as closing, since it may end a type.
static int getAngleStep(StringRef text, size_t at) {
  if (text[at] == '<')
    return text.substr(at).starts_with("<=") ? 0 : 1;
  return text.take_front(at).ends_with("-") ? 0 : -1;
}

/// MLIR's parser recurses, and would overflow the stack.
static LogicalResult checkBrackets(StringRef text, StringRef path,
                                   MLIRContext &context) {
  constexpr int maxDepth = 512;
  int depth = 0, angleDepth = 0;
  bool isInString = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (isInString && text[at] == '\\')
      ++at;
    else if (text[at] == '"' || text[at] == '\n')
      isInString = text[at] == '"' && !isInString;
    else if (!isInString && text.substr(at).starts_with("//"))
      at = std::min(text.find('\n', at), text.size());
    else if (!isInString && StringRef("<>").contains(text[at]))
      angleDepth = std::max(0, angleDepth + getAngleStep(text, at));
    else if (!isInString)
      depth += int(StringRef("{[(").contains(text[at])) -
               int(StringRef("}])").contains(text[at]));
    if (std::max(depth, angleDepth) <= maxDepth)
      continue;
    StringRef before = text.take_front(at);
    return emitError(FileLineColLoc::get(&context, path, before.count('\n') + 1,
                                         at - before.rfind('\n')))
           << "regions and brackets nest deeper than the limit of " << maxDepth;
  }
  return success();
}

static OwningOpRef<ModuleOp> readText(const MappedFile &file, StringRef path,
                                      MLIRContext &context) {
  std::optional<TextWithoutWeights> model =
      TextWithoutWeights::extract(file, path, context);
  if (!model || failed(checkBrackets(model->text, path, context)))
    return nullptr;
  {
    ScopedDiagnosticHandler silence(&context, [](Diagnostic &) {});
    if (auto module = model->parse(model->text, path, context))
      return module;
  }
  OwningOpRef<ModuleOp> rest = reportParseErrors(*model, path, context);
  if (rest)
    attr::unparsed.mark(*rest);
  return rest;
}

OwningOpRef<ModuleOp> snug::readModel(const std::string &path,
                                      MLIRContext &context) {
  Result<MappedFile> mapped = mapOrCopy(path);
  if (!mapped.ok()) {
    emitError(UnknownLoc::get(&context), mapped.error().message);
    return nullptr;
  }
  auto file = std::make_shared<const MappedFile>(std::move(*mapped));
  StringRef bytes(reinterpret_cast<const char *>(file->getBytes().data()),
                  file->getBytes().size());
  if (llvm::MemoryBufferRef buffer(bytes, path); isBytecode(buffer)) {
    registerMapping(&context, file);
    OwningOpRef<ModuleOp> module = readBytecode(buffer, context);
    file->release(file->getBytes());
    return module;
  }
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    emitError(UnknownLoc::get(&context))
        << path << " is UTF-16; save it as UTF-8";
    return nullptr;
  }
  // Weights given as a model would otherwise be copied into memory as text.
  if (bytes.take_front(8).contains('\0')) {
    emitError(UnknownLoc::get(&context))
        << path << " is neither MLIR text nor MLIR bytecode";
    return nullptr;
  }
  return readText(*file, path, context);
}
