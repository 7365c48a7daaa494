//===- Paths.h - The names of files -----------------------------*- C++ -*-===//

#ifndef SNUG_SUPPORT_PATHS_H
#define SNUG_SUPPORT_PATHS_H

#include "snug/Support/Result.h"

#include <filesystem>
#include <vector>

namespace snug {

/// From and to UTF-8. On Windows, the standard library's own conversions differ
/// by vendor, and some lose characters.
std::filesystem::path toPath(const std::string &text);
std::string toUtf8(const std::filesystem::path &path);

/// Fails if an output is one of the regular files `inputs`, by any of its
/// names.
Status checkSparesInputs(const std::vector<std::string> &outputs,
                         const std::vector<std::string> &inputs);

} // namespace snug

#endif // SNUG_SUPPORT_PATHS_H
