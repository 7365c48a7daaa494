//===- ImportSteps.h - The steps of snug-import -----------------*- C++ -*-===//

#ifndef SNUG_PASSES_INPUT_IMPORTSTEPS_H
#define SNUG_PASSES_INPUT_IMPORTSTEPS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "snug/Format/Target.h"

namespace snug {

/// Puts a `snug.expose` after each op that has the attribute of that name.
mlir::LogicalResult importExposedValues(mlir::ModuleOp module);

/// Leaves only the public functions, with their calls inlined. Reports the
/// calls that cannot be.
mlir::LogicalResult inlineCalls(mlir::ModuleOp module);

/// Turns `ml_program` globals into constants and state.
void importGlobals(mlir::ModuleOp module);

/// Turns weight arguments into constants, and state arguments and results into
/// loads and stores.
mlir::LogicalResult importSignatures(mlir::ModuleOp module);

/// Puts dense constants behind symbols, where no folder can copy them, unless
/// `staysVisible` holds for their type.
void hideConstants(mlir::ModuleOp module,
                   llvm::function_ref<bool(mlir::ShapedType)> staysVisible);

/// Turns `tosa.scatter` into `snug.scatter`, before upstream makes loops of it.
void convertTosaScatters(mlir::ModuleOp module);

/// Turns the scans, sorts and scatters of torch-mlir into those of snug.
void convertTMTensor(mlir::ModuleOp module);

/// Rewrites gathers, scatters, packing and the like into ops that are
/// supported.
void decomposeTensorOps(mlir::ModuleOp module);

/// Turns signed and unsigned integers, small floats that are only moved, and
/// TOSA's i48 into signless integers.
void replaceTypes(mlir::ModuleOp module, bool heldTosa);

/// Ends each function that exposes `label` there, with that value as result.
mlir::LogicalResult cutAfterExposed(mlir::ModuleOp module,
                                    llvm::StringRef label);

/// Leaves at most one load of each state, at the start, and one store, at the
/// end. Between them its values flow as any others do.
void threadState(mlir::func::FuncOp function);

/// Turns the scf ops that work on whole tensors into `snug.loop` and
/// `snug.branch`. The others run inside kernels.
void isolateControlFlow(mlir::func::FuncOp function);

/// Makes each dynamic dimension static at its bound. `texts` are the bounds,
/// as in `n=8..512`. A function that cannot be is reported, and left as it is.
mlir::LogicalResult boundSizes(mlir::ModuleOp module,
                               llvm::ArrayRef<std::string> texts);

/// Whether kernels can compute the indices that `map` gives.
bool hasPositiveDivisors(mlir::AffineMap map);

/// Reports each op, type and shape that the later stages cannot handle.
mlir::LogicalResult checkSupport(mlir::ModuleOp module, const Target &target,
                                 bool reportsDynamicShapes);

/// Rewrites supported ops into the few that dispatches hold.
mlir::LogicalResult normalize(mlir::func::FuncOp function);

/// Folds constants, drops dead and identity ops, and merges equal ones.
void simplify(mlir::Operation *op);

// For snug-legalize-types. The check of support must know what it will narrow.

/// Runs sums, minima and maxima of f16 and bf16 in f32.
void widenSums(mlir::func::FuncOp function);

/// Whether f64 data enters or leaves the function, or is stored in it, as
/// opposed to f64 arithmetic on values that came from narrower types.
bool hasRealF64(mlir::func::FuncOp function);

} // namespace snug

#endif // SNUG_PASSES_INPUT_IMPORTSTEPS_H
