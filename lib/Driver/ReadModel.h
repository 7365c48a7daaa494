//===- ReadModel.h - Parse a model, and explain failures --------*- C++ -*-===//

#ifndef SNUG_LIB_DRIVER_READMODEL_H
#define SNUG_LIB_DRIVER_READMODEL_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace snug {

/// Reads MLIR text or bytecode. Reports errors to the context. After one, the
/// result is null, or marked so that `snug-import` checks the rest and fails.
mlir::OwningOpRef<mlir::ModuleOp> readModel(const std::string &path,
                                            mlir::MLIRContext &context);

} // namespace snug

#endif // SNUG_LIB_DRIVER_READMODEL_H
