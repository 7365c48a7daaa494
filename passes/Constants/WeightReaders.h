//===- WeightReaders.h - How the kernels read each constant -----*- C++ -*-===//

#ifndef SNUG_PASSES_CONSTANTS_WEIGHTREADERS_H
#define SNUG_PASSES_CONSTANTS_WEIGHTREADERS_H

#include "snug/Dialect/Snug.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

namespace snug {

struct WeightReaders {
  llvm::SmallVector<LoadOp> loads;
  /// The ops that take it, or a view of it, together with run-time values.
  llvm::SetVector<mlir::Operation *> ops;
  /// The dimensions that choose a row of a table, or else an output of a sum,
  /// in order. Empty if nothing gathers from it or reduces it.
  llvm::SmallVector<unsigned> channelDims;
  /// It is returned, stored or carried by a loop, so no load can widen it.
  bool isNeededWhole = false;
};

/// By symbol, for the constants of two or more dimensions that entry points
/// load. Dimensions of one element do not count.
llvm::MapVector<llvm::StringRef, WeightReaders>
findWeightReaders(mlir::ModuleOp module);

} // namespace snug

#endif // SNUG_PASSES_CONSTANTS_WEIGHTREADERS_H
