//===- SplitReductions.h - A long reduction as short ones -------*- C++ -*-===//

#ifndef SNUG_PASSES_SPLITREDUCTIONS_H
#define SNUG_PASSES_SPLITREDUCTIONS_H

#include "snug/Dialect/Snug.h"
#include "snug/Format/Target.h"

namespace snug {

struct ReductionPart {
  DispatchOp dispatch;
  /// Its result is a running value, which the next part continues from.
  bool isPartial = false;
};

/// Replaces `dispatch` by dispatches in which each reduction has at least
/// `minParts` parts, and none is too long for one kernel. Gives none if it is
/// left as it is.
llvm::SmallVector<ReductionPart>
splitReductions(DispatchOp dispatch, int64_t minParts, const Target &target);

/// Takes apart the dispatches of `block` that reduce whole images, as a group
/// norm or a global pooling does. Each line is reduced first, and then the
/// lines' results. All that touches the image can then be cut along any outer
/// dimension. Says whether it has changed any.
bool separateStatistics(mlir::Block &block);

} // namespace snug

#endif // SNUG_PASSES_SPLITREDUCTIONS_H
