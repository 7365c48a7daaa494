//===- CheckOptions.h - Refuse bad options before any work ------*- C++ -*-===//

#ifndef SNUG_LIB_DRIVER_CHECKOPTIONS_H
#define SNUG_LIB_DRIVER_CHECKOPTIONS_H

#include "snug/Driver/Compile.h"
#include "snug/Support/Result.h"

namespace snug {

/// Whether a report of this name is a page, and not JSON.
bool isHtml(llvm::StringRef path);

/// Finds what is wrong whatever the models hold, such as an output that would
/// replace an input.
Status checkOptions(const CompileOptions &options);

} // namespace snug

#endif // SNUG_LIB_DRIVER_CHECKOPTIONS_H
