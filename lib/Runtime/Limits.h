//===- Limits.h - A device's features and limits ----------------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_LIMITS_H
#define SNUG_LIB_RUNTIME_LIMITS_H

#include "Drivers.h"
#include "Queries.h"
#include "snug/Format/Program.h"
#include "snug/Format/Target.h"

namespace snug::runtime {

/// Fills in all that is known before the device is opened: all but
/// `allocationGranuleBytes` and `unifiedMemory`.
Target queryLimits(const Queries &queries, const PhysicalDevice &device);

/// Names each need of `program` that `device` does not meet, and the remedy.
Status checkRequirements(const format::Program &program, const Target &device);

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_LIMITS_H
