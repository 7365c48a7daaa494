//===- MarkArguments.h - Turn options into attributes -----------*- C++ -*-===//

#ifndef SNUG_LIB_DRIVER_MARKARGUMENTS_H
#define SNUG_LIB_DRIVER_MARKARGUMENTS_H

#include "mlir/IR/BuiltinOps.h"
#include "snug/Driver/Compile.h"

namespace snug {

/// Sets `snug.state` and `snug.donate` on the entry points, as `options` asks.
mlir::LogicalResult markArguments(mlir::ModuleOp module,
                                  const CompileOptions &options);

} // namespace snug

#endif // SNUG_LIB_DRIVER_MARKARGUMENTS_H
