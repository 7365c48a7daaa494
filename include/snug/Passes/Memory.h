//===- Memory.h - The passes of the Memory stage ----------------*- C++ -*-===//

#ifndef SNUG_PASSES_MEMORY_H
#define SNUG_PASSES_MEMORY_H

#include "mlir/Pass/Pass.h"
#include "snug/Dialect/Snug.h"

namespace snug {

#define GEN_PASS_DECL
#include "snug/Passes/Memory.h.inc"

} // namespace snug

#endif // SNUG_PASSES_MEMORY_H
