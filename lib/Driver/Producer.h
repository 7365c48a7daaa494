//===- Producer.h - What a file says of its making --------------*- C++ -*-===//

#ifndef SNUG_LIB_DRIVER_PRODUCER_H
#define SNUG_LIB_DRIVER_PRODUCER_H

#include "snug/Driver/Compile.h"

namespace snug {

/// This version, and the options that shape the program. Paths are left out.
format::Producer describeProducer(const CompileOptions &options);

} // namespace snug

#endif // SNUG_LIB_DRIVER_PRODUCER_H
