//===- SearchScales.h - The scale of least error for each group -*- C++ -*-===//

#ifndef SNUG_PASSES_CONSTANTS_SEARCHSCALES_H
#define SNUG_PASSES_CONSTANTS_SEARCHSCALES_H

#include "CodeRange.h"

namespace snug {

/// A bf16 for each box of `groups` elements of `weight`. It is for recipes.
mlir::Value searchScales(mlir::ImplicitLocOpBuilder &builder,
                         mlir::Value weight, llvm::ArrayRef<int64_t> groups,
                         CodeRange range);

} // namespace snug

#endif // SNUG_PASSES_CONSTANTS_SEARCHSCALES_H
