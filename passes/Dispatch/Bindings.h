//===- Bindings.h - Keep a dispatch within what a target binds --*- C++ -*-===//

#ifndef SNUG_PASSES_DISPATCH_BINDINGS_H
#define SNUG_PASSES_DISPATCH_BINDINGS_H

#include "snug/Dialect/Snug.h"
#include "snug/Format/Target.h"
#include "snug/Transforms/Strips.h"

namespace snug {

/// If `dispatch` has more operands than `target` has bindings, concatenates the
/// smallest inputs of each element type ahead of it.
void packInputs(DispatchOp dispatch, const Target &target);

/// The operand that takes most bytes of a binding, if that is too many.
mlir::Value findOversizedOperand(DispatchOp dispatch, const Target &target);

/// Replaces `dispatch` by strips whose operands each fit in a binding, unless
/// that takes more than `maxBindingStrips`.
mlir::LogicalResult cutToFitBindings(DispatchOp dispatch,
                                     size_t maxBindingStrips,
                                     const Target &target);

/// By how many bytes `box` of an operand that lies in `home` passes the limit.
int64_t getExcessBytes(mlir::Value home, const Box &box, const Target &target);

/// If `dispatch` is a scatter, cuts it until each part is within the limits of
/// a binding and of a loop.
void splitScatter(DispatchOp dispatch, const Target &target);

} // namespace snug

#endif // SNUG_PASSES_DISPATCH_BINDINGS_H
