//===- Interpreter.h - Run an imported function on the CPU ------*- C++ -*-===//

#ifndef SNUG_EVALUATE_INTERPRETER_H
#define SNUG_EVALUATE_INTERPRETER_H

#include "snug/Evaluate/ConstantEvaluator.h"

namespace snug {

/// A tensor's elements, as the device stores them.
using Bytes = std::shared_ptr<const std::vector<std::byte>>;
using BytesList = llvm::SmallVector<Bytes>;
using KnownValues = llvm::DenseMap<mlir::Value, Bytes>;

/// The ops of `body` whose results are worth a look by themselves. The others
/// are computed again with each step that uses them: scalars, reshapes, and
/// large tensors that depend on constants alone.
llvm::SmallVector<mlir::Operation *> getSteps(mlir::Block &body);

/// The results of a step that something reads.
llvm::SmallVector<mlir::Value> getStepResults(mlir::Operation *step);

/// Runs one step at a time, through upstream's lowering and its JIT, so that
/// every value can be seen, and any step be given other operands.
class Interpreter {
public:
  /// Gives the steps of a body their values.
  using BodyRunner =
      llvm::function_ref<mlir::LogicalResult(mlir::Block &, KnownValues &)>;

  explicit Interpreter(mlir::ModuleOp module);
  ~Interpreter();

  /// Needs the body's arguments and its loads of state in `known`.
  mlir::LogicalResult runBody(mlir::Block &body, KnownValues &known);

  /// Computes `getStepResults(step)`, even if they are known.
  mlir::FailureOr<BytesList> runStep(mlir::Operation *step,
                                     const KnownValues &known);

  /// The same for a loop or a branch, whose bodies `runner` runs.
  mlir::FailureOr<BytesList> runControlFlow(mlir::Operation *step,
                                            const KnownValues &known,
                                            BodyRunner runner);

  /// Computes those of `tensors` that are not known from those that are.
  mlir::FailureOr<BytesList> get(mlir::ValueRange tensors,
                                 const KnownValues &known);

  /// Of a `snug.constant`, or of a `snug.state` before the first call.
  mlir::FailureOr<Bytes> load(LoadOp op);

private:
  mlir::FailureOr<Bytes> compute(mlir::Value tensor, const KnownValues &known);

  mlir::SymbolTable symbols;
  ConstantEvaluator constants;
  /// By the text of the function, so that equal steps compile once.
  llvm::StringMap<std::unique_ptr<mlir::ExecutionEngine>> engines;
};

} // namespace snug

#endif // SNUG_EVALUATE_INTERPRETER_H
