//===- ConstantEvaluator.h - The bytes of any constant ----------*- C++ -*-===//

#ifndef SNUG_EVALUATE_CONSTANTEVALUATOR_H
#define SNUG_EVALUATE_CONSTANTEVALUATOR_H

#include "snug/Dialect/Snug.h"
#include "snug/Support/Result.h"
#include "llvm/ADT/StringMap.h"

#include <functional>
#include <map>
#include <span>

namespace mlir {
class ExecutionEngine;
} // namespace mlir

namespace snug {

/// Fills the destination with a constant's elements, as the device stores them.
using ConstantCallback = std::function<Status(std::span<std::byte>)>;

/// By the name that a constant has as its source.
using ConstantCallbacks = std::map<std::string, ConstantCallback, std::less<>>;

/// Runs recipes on the CPU, through upstream's lowering and its JIT. Results
/// never enter the MLIR context, which would keep them until the end.
class ConstantEvaluator {
public:
  explicit ConstantEvaluator(mlir::ModuleOp module,
                             ConstantCallbacks callbacks = {});
  ~ConstantEvaluator();

  static void getDependentDialects(mlir::DialectRegistry &registry);

  /// Valid until the next call, which releases the pages that this one read.
  mlir::FailureOr<llvm::ArrayRef<char>> evaluate(ConstantOp constant);

private:
  mlir::FailureOr<llvm::ArrayRef<char>> read(ConstantOp constant,
                                             std::vector<char> &storage);
  mlir::FailureOr<llvm::ArrayRef<char>> runRecipe(ConstantOp constant);

  mlir::SymbolTable symbols;
  ConstantCallbacks callbacks;
  /// By the text of the function, so that equal recipes compile once.
  llvm::StringMap<std::unique_ptr<mlir::ExecutionEngine>> engines;
  /// The constant that was last computed whole. The next may be a piece of it.
  ConstantOp current;
  llvm::ArrayRef<char> currentBytes;
  std::vector<char> currentStorage;
};

} // namespace snug

#endif // SNUG_EVALUATE_CONSTANTEVALUATOR_H
