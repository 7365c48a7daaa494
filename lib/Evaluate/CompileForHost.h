//===- CompileForHost.h - Run tensor code on the CPU ------------*- C++ -*-===//

#ifndef SNUG_LIB_EVALUATE_COMPILEFORHOST_H
#define SNUG_LIB_EVALUATE_COMPILEFORHOST_H

#include "mlir/ExecutionEngine/ExecutionEngine.h"
#include "mlir/IR/BuiltinOps.h"

namespace snug {

/// Compiles a module of functions that take static memrefs, as bare pointers,
/// and compute on tensors. As on the device, indices are clamped, and a
/// division by zero does not trap. Reports an error and returns null on
/// failure.
std::unique_ptr<mlir::ExecutionEngine> compileForHost(mlir::ModuleOp module);

/// Adds what that needs, for use inside a pass.
void getHostDialects(mlir::DialectRegistry &registry);

} // namespace snug

#endif // SNUG_LIB_EVALUATE_COMPILEFORHOST_H
