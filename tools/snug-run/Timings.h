//===- Timings.h - The table of --profile -----------------------*- C++ -*-===//

#ifndef SNUG_TOOLS_RUN_TIMINGS_H
#define SNUG_TOOLS_RUN_TIMINGS_H

#include "snug/Support/Result.h"
#include "snug/snug.h"

#include <ostream>
#include <vector>

namespace snug::run {

/// Those of the dispatches and uploads that ran in the latest call of `entry`.
Result<std::vector<snug_timing>> readTimings(snug_instance *instance,
                                             uint32_t entry, uint64_t count);

void printTimings(const std::string &entry,
                  const std::vector<snug_timing> &timings,
                  double callMilliseconds, std::ostream &out);

} // namespace snug::run

#endif // SNUG_TOOLS_RUN_TIMINGS_H
