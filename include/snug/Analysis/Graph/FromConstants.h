//===- FromConstants.h - What is made from constants ------------*- C++ -*-===//

#ifndef SNUG_ANALYSIS_GRAPH_FROMCONSTANTS_H
#define SNUG_ANALYSIS_GRAPH_FROMCONSTANTS_H

#include "snug/Dialect/Snug.h"
#include "llvm/ADT/SetVector.h"

namespace snug {

/// Adds the constants that `body` loads to `values`, and what its ops compute
/// from `values` alone, short of the ops that `stopsAt` names.
void addValuesFromConstants(
    mlir::Block &body, llvm::DenseSet<mlir::Value> &values,
    llvm::function_ref<bool(mlir::Operation *)> stopsAt = nullptr);

/// `constant`, and then the constants that its recipe loads, however
/// indirectly.
llvm::SetVector<mlir::Operation *>
findInvolvedConstants(ConstantOp constant, const mlir::SymbolTable &symbols);

} // namespace snug

#endif // SNUG_ANALYSIS_GRAPH_FROMCONSTANTS_H
