//===- Bindings.h - Keep a dispatch within what a target binds --*- C++ -*-===//

#ifndef SNUG_PASSES_DISPATCH_BINDINGS_H
#define SNUG_PASSES_DISPATCH_BINDINGS_H

#include "snug/Dialect/Snug.h"
#include "snug/Format/Target.h"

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

} // namespace snug

#endif // SNUG_PASSES_DISPATCH_BINDINGS_H
