//===- HostAlgorithms.h - Scans, sorts and the like on the CPU --*- C++ -*-===//

#ifndef SNUG_LIB_EVALUATE_HOSTALGORITHMS_H
#define SNUG_LIB_EVALUATE_HOSTALGORITHMS_H

#include "mlir/ExecutionEngine/ExecutionEngine.h"
#include "mlir/IR/BuiltinOps.h"

namespace snug {

/// Replaces each algorithm by loops, or by a call of a host function.
void lowerAlgorithmsForHost(mlir::ModuleOp module);

/// The functions that it calls.
llvm::orc::SymbolMap getHostAlgorithms(llvm::orc::MangleAndInterner intern);

} // namespace snug

#endif // SNUG_LIB_EVALUATE_HOSTALGORITHMS_H
