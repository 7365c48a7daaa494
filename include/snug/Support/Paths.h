//===- Paths.h - Keep a tool from destroying its inputs ---------*- C++ -*-===//

#ifndef SNUG_SUPPORT_PATHS_H
#define SNUG_SUPPORT_PATHS_H

#include "snug/Support/Result.h"

#include <vector>

namespace snug {

/// Fails if an output is one of the regular files `inputs`, by any of its
/// names.
Status checkSparesInputs(const std::vector<std::string> &outputs,
                         const std::vector<std::string> &inputs);

} // namespace snug

#endif // SNUG_SUPPORT_PATHS_H
