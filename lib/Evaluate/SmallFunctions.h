//===- SmallFunctions.h - Run small tensor code directly --------*- C++ -*-===//

#ifndef SNUG_LIB_EVALUATE_SMALLFUNCTIONS_H
#define SNUG_LIB_EVALUATE_SMALLFUNCTIONS_H

#include "mlir/IR/Block.h"

namespace snug {

/// Runs the body of a `HostFunction` on its buffers. Returns false, and writes
/// nothing, if that is much work or has an uncommon op.
bool runIfSmall(mlir::Block &body, llvm::ArrayRef<const void *> buffers);

} // namespace snug

#endif // SNUG_LIB_EVALUATE_SMALLFUNCTIONS_H
