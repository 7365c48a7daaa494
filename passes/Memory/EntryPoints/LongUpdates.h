//===- LongUpdates.h - Bufferize many insertions directly -------*- C++ -*-===//

#ifndef SNUG_PASSES_MEMORY_ENTRYPOINTS_LONGUPDATES_H
#define SNUG_PASSES_MEMORY_ENTRYPOINTS_LONGUPDATES_H

#include "mlir/IR/Block.h"

namespace snug {

/// Does in one buffer each long chain of insertions, into any tensor, whose
/// every value is read only before the next insertion.
void bufferizeLongUpdates(mlir::Block &block);

} // namespace snug

#endif // SNUG_PASSES_MEMORY_ENTRYPOINTS_LONGUPDATES_H
