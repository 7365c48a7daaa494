//===- WorkgroupGuard.h - Leave early past a run-time size ------*- C++ -*-===//
// Works for any schedule, since it asks only where the kernel stores: it bounds
// each stored index from below, given the workgroup's number and nothing else.
// If that is at a `snug.limit` or past it, the whole workgroup skips the
// kernel, so barriers stay uniform.
//===----------------------------------------------------------------------===//

#ifndef SNUG_LIB_SCHEDULES_KERNEL_WORKGROUPGUARD_H
#define SNUG_LIB_SCHEDULES_KERNEL_WORKGROUPGUARD_H

#include "KernelContext.h"

namespace snug {

/// Builds `body`, so that only the workgroups which store a needed element run.
void buildGuarded(KernelContext &kernel, llvm::function_ref<void()> body);

} // namespace snug

#endif // SNUG_LIB_SCHEDULES_KERNEL_WORKGROUPGUARD_H
