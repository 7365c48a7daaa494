//===- KernelStatistics.h - The output of --kernel-stats --------*- C++ -*-===//

#ifndef SNUG_TOOLS_RUN_KERNELSTATISTICS_H
#define SNUG_TOOLS_RUN_KERNELSTATISTICS_H

#include "snug/Runtime/Statistics.h"

#include <ostream>

namespace snug::run {

void printStatistics(const runtime::ProgramStatistics &program, bool asJson,
                     std::ostream &out);

/// A line for each kernel that does not fit in registers.
void warnOfSpills(const runtime::ProgramStatistics &program, std::ostream &out);

} // namespace snug::run

#endif // SNUG_TOOLS_RUN_KERNELSTATISTICS_H
