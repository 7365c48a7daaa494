//===- ImportSteps.h - The steps of snug-import -----------------*- C++ -*-===//

#ifndef SNUG_PASSES_INPUT_IMPORTSTEPS_H
#define SNUG_PASSES_INPUT_IMPORTSTEPS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "snug/Format/Target.h"

namespace snug {

/// Leaves only the public functions, with their calls inlined and immutable
/// globals as constants. Reports the calls that cannot be inlined.
mlir::LogicalResult inlineSymbols(mlir::ModuleOp module);

/// Reports each op, type and shape that the later stages cannot handle.
mlir::LogicalResult checkSupport(mlir::ModuleOp module, const Target &target);

/// Rewrites supported ops into the few that dispatches hold.
mlir::LogicalResult normalize(mlir::func::FuncOp function);

/// Folds constants, drops dead and identity ops, and merges equal ones.
void simplify(mlir::Operation *op);

/// Whether f64 data enters or leaves the function, or is stored in it, as
/// opposed to f64 arithmetic on values that came from narrower types.
bool hasRealF64(mlir::func::FuncOp function);

} // namespace snug

#endif // SNUG_PASSES_INPUT_IMPORTSTEPS_H
