//===- DynamicShapes.h - Where shapes are left open -------------*- C++ -*-===//

#ifndef SNUG_PASSES_INPUT_DYNAMICSHAPES_H
#define SNUG_PASSES_INPUT_DYNAMICSHAPES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace snug {

/// Whether `type` has a shape that is not static.
bool isDynamic(mlir::Type type);

/// Whether an argument, or the result of any op in `function`, is dynamic.
bool hasDynamicShapes(mlir::func::FuncOp function);

/// Whether `argument` is neither a weight nor a state. Only such an argument
/// may have sizes that vary.
bool isGivenByCaller(mlir::func::FuncOp function, unsigned argument);

} // namespace snug

#endif // SNUG_PASSES_INPUT_DYNAMICSHAPES_H
