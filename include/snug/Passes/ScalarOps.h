//===- ScalarOps.h - Arithmetic that the host lacks too ---------*- C++ -*-===//

#ifndef SNUG_PASSES_SCALAROPS_H
#define SNUG_PASSES_SCALAROPS_H

#include "mlir/IR/BuiltinOps.h"

namespace snug {

/// Expands the arithmetic that upstream lowers for neither host nor device.
void expandScalarOps(mlir::ModuleOp module);

} // namespace snug

#endif // SNUG_PASSES_SCALAROPS_H
