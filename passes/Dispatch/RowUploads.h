//===- RowUploads.h - Upload the rows that a gather selects -----*- C++ -*-===//

#ifndef SNUG_PASSES_DISPATCH_ROWUPLOADS_H
#define SNUG_PASSES_DISPATCH_ROWUPLOADS_H

#include "mlir/IR/Block.h"
#include "snug/Format/Target.h"

namespace snug {

/// Where a dispatch of `body` only gathers from a streamed constant, and the
/// rows that it can select are smaller than the table, puts two dispatches
/// before it: one computes the rows' numbers, and an `upload` fetches them.
void separateRowUploads(mlir::Block &body, const Target &target);

} // namespace snug

#endif // SNUG_PASSES_DISPATCH_ROWUPLOADS_H
