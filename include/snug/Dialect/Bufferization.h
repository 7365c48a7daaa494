//===- Bufferization.h - How the snug ops bufferize -------------*- C++ -*-===//

#ifndef SNUG_DIALECT_BUFFERIZATION_H
#define SNUG_DIALECT_BUFFERIZATION_H

#include "mlir/IR/DialectRegistry.h"

namespace snug {

/// Attaches `BufferizableOpInterface` to the snug ops, and to the tensor ops
/// that view their operands.
void registerBufferizationModels(mlir::DialectRegistry &registry);

} // namespace snug

#endif // SNUG_DIALECT_BUFFERIZATION_H
