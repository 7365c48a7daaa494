//===- Ownership.h - Code that decides who frees a buffer -------*- C++ -*-===//

#ifndef SNUG_ANALYSIS_BUFFERS_OWNERSHIP_H
#define SNUG_ANALYSIS_BUFFERS_OWNERSHIP_H

#include "mlir/IR/Value.h"

namespace snug {

/// Whether the i1 `flag` decides nothing but whether buffers are freed, or are
/// cloned so that they can be.
bool isOwnershipFlag(mlir::Value flag);

/// Whether the index `address` is only compared, to compute such flags.
bool isOnlyComparedForOwnership(mlir::Value address);

} // namespace snug

#endif // SNUG_ANALYSIS_BUFFERS_OWNERSHIP_H
