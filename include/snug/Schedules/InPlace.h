//===- InPlace.h - Which inputs a dispatch may overwrite --------*- C++ -*-===//

#ifndef SNUG_SCHEDULES_INPLACE_H
#define SNUG_SCHEDULES_INPLACE_H

#include "snug/Dialect/Snug.h"

namespace snug {

/// The positions of the inputs whose bytes the only result could take, as far
/// as the kernel's own accesses go: it reads each element of such an input only
/// for the result's element at the same position or, in a row kernel, for the
/// reductions of that element's row, which end before the row is stored.
llvm::SmallVector<unsigned> findOverwritableInputs(DispatchOp dispatch);

} // namespace snug

#endif // SNUG_SCHEDULES_INPLACE_H
