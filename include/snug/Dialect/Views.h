//===- Views.h - Tensor ops that move no element ----------------*- C++ -*-===//

#ifndef SNUG_DIALECT_VIEWS_H
#define SNUG_DIALECT_VIEWS_H

#include "mlir/IR/Value.h"

namespace snug {

/// These accept null.
bool isReshape(mlir::Operation *op);
bool isReshapeOrSlice(mlir::Operation *op);

mlir::Value skipReshapes(mlir::Value value);

} // namespace snug

#endif // SNUG_DIALECT_VIEWS_H
