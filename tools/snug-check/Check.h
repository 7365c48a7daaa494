//===- Check.h - Compare the device with the CPU ----------------*- C++ -*-===//

#ifndef SNUG_TOOLS_CHECK_CHECK_H
#define SNUG_TOOLS_CHECK_CHECK_H

#include "snug/Driver/Compile.h"

namespace snug::check {

/// The flags of `snug-check`; docs/snug-check.md describes them.
struct Options {
  CompileOptions compile;
  std::string target = "gpu";
  std::string device;
  std::optional<std::string> entry;
  std::vector<std::string> inputPaths;
  std::optional<double> tolerance;
};

/// Prints what it finds to standard output, and errors to standard error.
/// Succeeds if device and CPU agree.
mlir::LogicalResult compareWithCpu(Options options);

} // namespace snug::check

#endif // SNUG_TOOLS_CHECK_CHECK_H
