//===- Folding.h - Say what was folded into a constant ----------*- C++ -*-===//

#ifndef SNUG_LIB_EMIT_FOLDING_H
#define SNUG_LIB_EMIT_FOLDING_H

#include "snug/Dialect/Snug.h"

namespace snug {

/// One line for the report: the work of the constant's recipe and of those that
/// it loads, and why any other work on it is left to run time.
std::string describeFolding(ConstantOp constant,
                            const mlir::SymbolTable &symbols);

} // namespace snug

#endif // SNUG_LIB_EMIT_FOLDING_H
