//===- Input.h - The passes of the Input stage ------------------*- C++ -*-===//

#ifndef SNUG_PASSES_INPUT_H
#define SNUG_PASSES_INPUT_H

#include "mlir/Pass/Pass.h"
#include "snug/Dialect/Snug.h"

namespace snug {

#define GEN_PASS_DECL
#include "snug/Passes/Input.h.inc"

/// What to do about an op of torch-mlir's `tm_tensor` dialect that
/// `snug-import` cannot convert.
std::string getTmTensorAdvice(llvm::StringRef opName);

} // namespace snug

#endif // SNUG_PASSES_INPUT_H
