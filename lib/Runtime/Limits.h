//===- Limits.h - A device's features and limits ----------------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_LIMITS_H
#define SNUG_LIB_RUNTIME_LIMITS_H

#include "Drivers.h"
#include "Queries.h"
#include "snug/Format/Target.h"

namespace snug::runtime {

/// Fills in all that is known before the device is opened: all but
/// `allocationGranuleBytes` and `unifiedMemory`.
Target queryLimits(const Queries &queries, const PhysicalDevice &device);

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_LIMITS_H
