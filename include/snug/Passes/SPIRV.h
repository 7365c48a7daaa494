//===- SPIRV.h - The passes of the SPIRV stage ------------------*- C++ -*-===//

#ifndef SNUG_PASSES_SPIRV_H
#define SNUG_PASSES_SPIRV_H

#include "mlir/Pass/Pass.h"
#include "snug/Dialect/Snug.h"

namespace snug {

#define GEN_PASS_DECL
#include "snug/Passes/SPIRV.h.inc"

} // namespace snug

#endif // SNUG_PASSES_SPIRV_H
