//===- LongConcatenations.h - Bufferize many parts directly -----*- C++ -*-===//

#ifndef SNUG_PASSES_MEMORY_ENTRYPOINTS_LONGCONCATENATIONS_H
#define SNUG_PASSES_MEMORY_ENTRYPOINTS_LONGCONCATENATIONS_H

#include "mlir/IR/Block.h"

namespace snug {

/// Gives each concatenation of many parts its buffer, and leaves the parts as
/// unrelated tensors for One-Shot Bufferize, whose analysis takes time cubic in
/// the number of tensors that share a buffer.
void bufferizeLongConcatenations(mlir::Block &block);

} // namespace snug

#endif // SNUG_PASSES_MEMORY_ENTRYPOINTS_LONGCONCATENATIONS_H
