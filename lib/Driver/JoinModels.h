//===- JoinModels.h - Make one program of several files ---------*- C++ -*-===//

#ifndef SNUG_LIB_DRIVER_JOINMODELS_H
#define SNUG_LIB_DRIVER_JOINMODELS_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace snug {

struct Model {
  std::string path;
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

/// Moves all symbols into one module. Globals that agree in name, type and
/// value become one. Other symbols that share a name get their file's stem as a
/// prefix, unless callers can name only one of them: that one keeps it.
mlir::OwningOpRef<mlir::ModuleOp> joinModels(std::vector<Model> models);

} // namespace snug

#endif // SNUG_LIB_DRIVER_JOINMODELS_H
