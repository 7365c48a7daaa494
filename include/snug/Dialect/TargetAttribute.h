//===- TargetAttribute.h - The target, kept on the module -------*- C++ -*-===//

#ifndef SNUG_DIALECT_TARGETATTRIBUTE_H
#define SNUG_DIALECT_TARGETATTRIBUTE_H

#include "mlir/IR/BuiltinOps.h"
#include "snug/Format/Target.h"

namespace snug {

void setTarget(mlir::ModuleOp module, const Target &target);

/// The target of the module around `op`; `gpu` if it names none.
Target getTarget(mlir::Operation *op);

/// Takes a `#snug.target`, or a dictionary of its fields.
Result<Target> convertToTarget(mlir::Attribute attribute);

} // namespace snug

#endif // SNUG_DIALECT_TARGETATTRIBUTE_H
