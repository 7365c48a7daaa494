//===- StripOffsets.h - Let masked strips share a kernel --------*- C++ -*-===//
// Equal strips have equal bodies, unless they compare their indices with a
// size: each then holds its own offset. A driver would compile every one of
// them. So those numbers move into a small constant, which the dispatch takes
// as an input.
//===----------------------------------------------------------------------===//

#ifndef SNUG_PASSES_DISPATCH_STRIPOFFSETS_H
#define SNUG_PASSES_DISPATCH_STRIPOFFSETS_H

#include "mlir/IR/SymbolTable.h"
#include "snug/Dialect/Snug.h"

namespace snug {

/// Appends `tensor` to the inputs, and returns the body's argument for it.
mlir::Value appendInput(DispatchOp op, mlir::Value tensor);

/// `offsets` are constants of the body that may differ from strip to strip too.
/// Takes a binding, unless there is nothing to move.
void moveOffsetsOut(DispatchOp op, llvm::SmallVector<mlir::Value> offsets,
                    mlir::SymbolTable &symbols);

} // namespace snug

#endif // SNUG_PASSES_DISPATCH_STRIPOFFSETS_H
