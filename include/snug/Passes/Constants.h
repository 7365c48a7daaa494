//===- Constants.h - The passes of the Constants stage ----------*- C++ -*-===//

#ifndef SNUG_PASSES_CONSTANTS_H
#define SNUG_PASSES_CONSTANTS_H

#include "mlir/Pass/Pass.h"
#include "snug/Dialect/Snug.h"

namespace snug {

#define GEN_PASS_DECL
#include "snug/Passes/Constants.h.inc"

} // namespace snug

#endif // SNUG_PASSES_CONSTANTS_H
