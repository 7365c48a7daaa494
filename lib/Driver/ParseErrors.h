//===- ParseErrors.h - Find the errors after the first ----------*- C++ -*-===//

#ifndef SNUG_LIB_DRIVER_PARSEERRORS_H
#define SNUG_LIB_DRIVER_PARSEERRORS_H

#include "TextWithoutWeights.h"

namespace snug {

/// Ends an error about TOSA, whose ops changed in that release.
constexpr llvm::StringLiteral tosaAdvice =
    "snug reads TOSA 1.0, as MLIR 22 writes it; export an older model again";

/// Reports the errors in `model`, which does not parse. Returns what is left of
/// the module without the ops at fault, so that it can be checked too; null if
/// an error lies outside any op that has results.
mlir::OwningOpRef<mlir::ModuleOp>
reportParseErrors(const TextWithoutWeights &model, llvm::StringRef path,
                  mlir::MLIRContext &context);

} // namespace snug

#endif // SNUG_LIB_DRIVER_PARSEERRORS_H
