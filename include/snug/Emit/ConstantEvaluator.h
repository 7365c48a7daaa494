//===- ConstantEvaluator.h - The bytes of any constant ----------*- C++ -*-===//

#ifndef SNUG_EMIT_CONSTANTEVALUATOR_H
#define SNUG_EMIT_CONSTANTEVALUATOR_H

#include "snug/Dialect/Snug.h"
#include "llvm/ADT/StringMap.h"

namespace mlir {
class ExecutionEngine;
} // namespace mlir

namespace snug {

/// Runs recipes on the CPU, through upstream's lowering and its JIT. Results
/// never enter the MLIR context, which would keep them until the end.
class ConstantEvaluator {
public:
  explicit ConstantEvaluator(mlir::ModuleOp module);
  ~ConstantEvaluator();

  /// Valid until the next call.
  mlir::FailureOr<llvm::ArrayRef<char>> evaluate(ConstantOp constant);

private:
  mlir::SymbolTable symbols;
  /// By the text of the function, so that equal recipes compile once.
  llvm::StringMap<std::unique_ptr<mlir::ExecutionEngine>> engines;
  std::vector<char> result;
};

} // namespace snug

#endif // SNUG_EMIT_CONSTANTEVALUATOR_H
