//===- Dispatch.h - The passes of the Dispatch stage ------------*- C++ -*-===//

#ifndef SNUG_PASSES_DISPATCH_H
#define SNUG_PASSES_DISPATCH_H

#include "mlir/Pass/Pass.h"
#include "snug/Dialect/Snug.h"

namespace snug {

#define GEN_PASS_DECL
#include "snug/Passes/Dispatch.h.inc"

} // namespace snug

#endif // SNUG_PASSES_DISPATCH_H
