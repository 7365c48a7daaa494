//===- Requirements.h - Whether a device can run a program ------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_REQUIREMENTS_H
#define SNUG_LIB_RUNTIME_REQUIREMENTS_H

#include "snug/Format/Program.h"
#include "snug/Format/Target.h"

namespace snug::runtime {

/// Names each need of `program` that `device` does not meet, and the remedy,
/// which differs for a device that is the application's own.
Status checkRequirements(const format::Program &program, const Target &device,
                         bool isBorrowed = false);

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_REQUIREMENTS_H
