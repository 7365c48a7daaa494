//===- UpdateChain.h - The ops that update a variable in place --*- C++ -*-===//

#ifndef SNUG_ANALYSIS_GRAPH_UPDATECHAIN_H
#define SNUG_ANALYSIS_GRAPH_UPDATECHAIN_H

#include "snug/Analysis/Graph/Bodies.h"
#include "snug/Dialect/Views.h"

namespace snug {

/// An op that can write into a variable's own buffer.
struct Update {
  mlir::OpResult result;
  /// The operand that it finds in that buffer. Null for a dispatch that
  /// replaces the variable's old value without reading it.
  mlir::OpOperand *overwritten;
};

/// Gives the positions of the inputs that a dispatch's kernel may overwrite.
using InPlaceRule = llvm::function_ref<llvm::SmallVector<unsigned>(DispatchOp)>;

/// The updates that lead to the next value of `variable`, first to last. Empty
/// if that has to be computed elsewhere and copied. It is for the caller to see
/// that nothing reads a value after it is overwritten.
llvm::SmallVector<Update> findUpdates(const Variable &variable,
                                      InPlaceRule rule);

/// The ops of its block that need the bytes of `value`, through any views.
llvm::SmallVector<mlir::Operation *> findReaders(mlir::Value value);

} // namespace snug

#endif // SNUG_ANALYSIS_GRAPH_UPDATECHAIN_H
