//===- Compile.h - From a model file to a .snug file ------------*- C++ -*-===//

#ifndef SNUG_DRIVER_COMPILE_H
#define SNUG_DRIVER_COMPILE_H

#include "snug/Emit/Report.h"
#include "snug/Format/Target.h"

namespace snug {

struct CompileOptions {
  std::string inputPath;
  std::string outputPath;
  std::vector<std::string> reportPaths;
  Target target;
  std::string planner = "best";
};

/// Prints every error to `errors`. On failure no output has been touched.
std::optional<Report> compile(const CompileOptions &options,
                              llvm::raw_ostream &errors);

} // namespace snug

#endif // SNUG_DRIVER_COMPILE_H
