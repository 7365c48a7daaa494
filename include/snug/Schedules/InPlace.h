//===- InPlace.h - Which inputs a dispatch may overwrite --------*- C++ -*-===//

#ifndef SNUG_SCHEDULES_INPLACE_H
#define SNUG_SCHEDULES_INPLACE_H

#include "snug/Dialect/Snug.h"

namespace snug {

/// The positions of the inputs whose bytes the only result could take, by the
/// in-place rule of the dispatch's schedule.
llvm::SmallVector<unsigned> findOverwritableInputs(DispatchOp dispatch);

/// Whether each result reads no old output but its own, and that by the same
/// rule.
bool accumulatesSafely(DispatchOp dispatch);

} // namespace snug

#endif // SNUG_SCHEDULES_INPLACE_H
