//===- Concatenations.h - Write straight into a concatenation ---*- C++ -*-===//

#ifndef SNUG_PASSES_DISPATCH_CONCATENATIONS_H
#define SNUG_PASSES_DISPATCH_CONCATENATIONS_H

#include "mlir/IR/Block.h"

namespace snug {

/// Gives each dispatch whose result is inserted into a concatenation its part
/// of that concatenation as destination, through any nesting.
void writeIntoConcatenations(mlir::Block &block);

} // namespace snug

#endif // SNUG_PASSES_DISPATCH_CONCATENATIONS_H
