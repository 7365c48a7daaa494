//===- ExpandScalarOps.h - Arithmetic that the host lacks too ---*- C++ -*-===//

#ifndef SNUG_TRANSFORMS_SCALAR_EXPANDSCALAROPS_H
#define SNUG_TRANSFORMS_SCALAR_EXPANDSCALAROPS_H

#include "mlir/IR/BuiltinOps.h"

namespace snug {

/// Of 8 bits or fewer.
bool isSmallFloat(mlir::Type type);

/// Expands the arithmetic that upstream lowers for neither host nor device.
void expandScalarOps(mlir::ModuleOp module);

} // namespace snug

#endif // SNUG_TRANSFORMS_SCALAR_EXPANDSCALAROPS_H
