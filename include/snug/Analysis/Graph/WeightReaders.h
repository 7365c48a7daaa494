//===- WeightReaders.h - How the kernels read each constant -----*- C++ -*-===//

#ifndef SNUG_ANALYSIS_GRAPH_WEIGHTREADERS_H
#define SNUG_ANALYSIS_GRAPH_WEIGHTREADERS_H

#include "snug/Dialect/Snug.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

namespace snug {

struct WeightReaders {
  /// The weight, in each place where it is made.
  llvm::SmallVector<mlir::Value> values;
  /// The ops that take it, or a view of it, together with run-time values.
  llvm::SetVector<mlir::Operation *> ops;
  /// The dimensions that choose a row of a table, or else an output of a sum,
  /// in order. Empty if nothing gathers from it or reduces it.
  llvm::SmallVector<unsigned> channelDims;
  /// It is returned, stored or carried by a loop, so no load can widen it.
  bool isNeededWhole = false;
  /// A `snug.dequantize` takes it.
  bool isQuantizationParameter = false;
};

/// By symbol, for the constants of two or more dimensions that entry points
/// load. Dimensions of one element do not count.
llvm::MapVector<llvm::StringRef, WeightReaders>
findWeightReaders(mlir::ModuleOp module);

/// For weights that are computed from constants, each in one or more places.
std::vector<WeightReaders>
findWeightReaders(mlir::ModuleOp module,
                  llvm::ArrayRef<llvm::SmallVector<mlir::Value>> weights);

} // namespace snug

#endif // SNUG_ANALYSIS_GRAPH_WEIGHTREADERS_H
