//===- PropagateShapes.h - Carry static shapes through ops ------*- C++ -*-===//

#ifndef SNUG_PASSES_INPUT_PROPAGATESHAPES_H
#define SNUG_PASSES_INPUT_PROPAGATESHAPES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace snug {

/// Inserts a private copy of `function` whose arguments have `types`, and whose
/// ops and callees have the shapes that follow from those. Returns null after
/// reporting a contradiction; the module is then no longer valid.
mlir::func::FuncOp cloneWithShapes(mlir::func::FuncOp function,
                                   mlir::TypeRange types,
                                   mlir::SymbolTable &symbols);

/// Makes the types of the results of `op` as static as its operands allow, and
/// moves sizes that are constant from its operands into its attributes. Knows
/// nothing of control flow.
mlir::LogicalResult refineResults(mlir::Operation *op);

} // namespace snug

#endif // SNUG_PASSES_INPUT_PROPAGATESHAPES_H
