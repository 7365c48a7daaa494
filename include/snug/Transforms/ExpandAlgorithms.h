//===- ExpandAlgorithms.h - Algorithms as sweeps and generics ---*- C++ -*-===//

#ifndef SNUG_TRANSFORMS_EXPANDALGORITHMS_H
#define SNUG_TRANSFORMS_EXPANDALGORITHMS_H

#include "snug/Dialect/Algorithms.h"

namespace snug {

/// Replaces each algorithm in `block` by the sweeps that suit the target.
void expandAlgorithms(mlir::Block &block, const Target &target);

/// Replaces an algorithm that needs no sweep, since it is a formula of each
/// index or has no elements to work on. Returns whether it did.
bool expandWithoutSweeps(mlir::Operation *op);

} // namespace snug

#endif // SNUG_TRANSFORMS_EXPANDALGORITHMS_H
