//===- Describe.h - The device present, as a target -------------*- C++ -*-===//

#ifndef SNUG_RUNTIME_DESCRIBE_H
#define SNUG_RUNTIME_DESCRIBE_H

#include "snug/Format/Target.h"
#include "snug/Support/Result.h"

namespace snug::runtime {

/// The features, limits and memory of the device that the launcher would
/// choose.
Result<Target> describeDevice();

} // namespace snug::runtime

#endif // SNUG_RUNTIME_DESCRIBE_H
