//===- WrapScalars.h - Scalars as tensors of rank 0 -------------*- C++ -*-===//

#ifndef SNUG_PASSES_INPUT_WRAPSCALARS_H
#define SNUG_PASSES_INPUT_WRAPSCALARS_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

namespace snug {

/// Only tensors have a place in memory; these go to and from rank 0. A value
/// that has the wanted type is returned as it is.
mlir::RankedTensorType getWrappedType(mlir::Type type);
mlir::Value wrapScalar(mlir::OpBuilder &builder, mlir::Value value);
mlir::Value unwrapScalar(mlir::OpBuilder &builder, mlir::Value tensor,
                         mlir::Type wanted);

} // namespace snug

#endif // SNUG_PASSES_INPUT_WRAPSCALARS_H
