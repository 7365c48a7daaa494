//===- ReadModel.cpp - Parse a model, and explain failures ----------------===//

#include "ReadModel.h"

#include "ParseErrors.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "snug/Passes/Input.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace snug;

static OwningOpRef<ModuleOp> parse(std::unique_ptr<llvm::MemoryBuffer> buffer,
                                   MLIRContext &context) {
  // This overload leaves the resources of bytecode in the mapped file.
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(buffer), SMLoc());
  return parseSourceFile<ModuleOp>(sources, ParserConfig(&context));
}

/// The string that follows the magic number and the version.
static StringRef getProducer(StringRef bytecode) {
  return bytecode.substr(5, 64).take_while(llvm::isPrint);
}

static OwningOpRef<ModuleOp>
readBytecode(std::unique_ptr<llvm::MemoryBuffer> buffer, MLIRContext &context) {
  std::string path = buffer->getBufferIdentifier().str();
  std::string producer = getProducer(buffer->getBuffer()).str();
  std::string cause;
  {
    ScopedDiagnosticHandler capture(&context, [&](Diagnostic &diagnostic) {
      if (cause.empty() &&
          diagnostic.getSeverity() == DiagnosticSeverity::Error)
        cause = diagnostic.str();
    });
    if (OwningOpRef<ModuleOp> module = parse(std::move(buffer), context))
      return module;
  }
  emitError(UnknownLoc::get(&context))
      << path << ": cannot read this bytecode from '" << producer
      << "': " << cause << ". snug reads the bytecode of MLIR "
      << LLVM_VERSION_MAJOR
      << " and older. If it is newer, as torch-mlir's is, save the module as "
         "text instead, with "
         "module.operation.print(file=...); mlir-opt-"
      << LLVM_VERSION_MAJOR << " --emit-bytecode can then make it smaller";
  return nullptr;
}

static OwningOpRef<ModuleOp> readText(StringRef text, StringRef path,
                                      MLIRContext &context) {
  {
    ScopedDiagnosticHandler silence(&context, [](Diagnostic &) {});
    if (auto module =
            parse(llvm::MemoryBuffer::getMemBuffer(text, path), context))
      return module;
  }
  OwningOpRef<ModuleOp> rest = reportParseErrors(text, path, context);
  if (rest)
    (*rest)->setAttr(unparsedAttrName, UnitAttr::get(&context));
  return rest;
}

OwningOpRef<ModuleOp> snug::readModel(const std::string &path,
                                      MLIRContext &context) {
  // Text needs a terminator, which would keep some files from being mapped.
  auto open = [&](bool isText) {
    return llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                       /*RequiresNullTerminator=*/isText,
                                       /*IsVolatile=*/false, llvm::Align(256));
  };
  auto file = open(/*isText=*/!llvm::sys::fs::is_regular_file(path));
  if (file && isBytecode(**file))
    return readBytecode(std::move(*file), context);
  if (file && llvm::sys::fs::is_regular_file(path))
    file = open(/*isText=*/true);
  if (!file) {
    emitError(UnknownLoc::get(&context))
        << "cannot read " << path << ": " << file.getError().message();
    return nullptr;
  }

  StringRef text = (*file)->getBuffer();
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    emitError(UnknownLoc::get(&context))
        << path << " is UTF-16; save it as UTF-8";
    return nullptr;
  }
  text.consume_front("\xEF\xBB\xBF");
  return readText(text, path, context);
}
