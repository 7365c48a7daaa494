//===- CompileForHost.h - Run tensor code on the CPU ------------*- C++ -*-===//

#ifndef SNUG_LIB_EVALUATE_COMPILEFORHOST_H
#define SNUG_LIB_EVALUATE_COMPILEFORHOST_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/ExecutionEngine/ExecutionEngine.h"
#include "mlir/IR/BuiltinOps.h"

namespace snug {

/// Compiled functions, by their text.
using Engines = llvm::StringMap<std::unique_ptr<mlir::ExecutionEngine>>;

/// Computes one static tensor from others. As on the device, indices are
/// clamped, and a division by zero does not trap.
class HostFunction {
public:
  HostFunction(mlir::Location location, mlir::Type resultType);

  mlir::Value addInput(mlir::Type type);
  void finish(mlir::Value result);

  /// `buffers` are the result's, and then the inputs'. Can be called once.
  llvm::Error run(llvm::MutableArrayRef<const void *> buffers,
                  Engines &engines);

  mlir::Block &getBody() { return function.front(); }

  /// Adds the ops that compute the result.
  mlir::ImplicitLocOpBuilder builder;

private:
  mlir::Value addBuffer(mlir::Type type);

  mlir::OwningOpRef<mlir::ModuleOp> module;
  mlir::func::FuncOp function;
};

/// Adds what that needs, for use inside a pass.
void getHostDialects(mlir::DialectRegistry &registry);

} // namespace snug

#endif // SNUG_LIB_EVALUATE_COMPILEFORHOST_H
