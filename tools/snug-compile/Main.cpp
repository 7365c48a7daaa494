//===- Main.cpp - Compile a model into a .snug file -----------------------===//

#include "snug/Driver/Compile.h"
#include "snug/Planner/Planner.h"
#include "snug/Runtime/Describe.h"
#include "llvm/Support/raw_ostream.h"

#include <CLI/CLI.hpp>

using namespace snug;

static int fail(const std::string &message) {
  llvm::errs() << "error: " << message << "\n";
  return 1;
}

int main(int argc, char **argv) {
  CompileOptions options;
  std::string targetName = "gpu";
  CLI::App app("Compiles linalg or TOSA on tensors into a .snug file.",
               "snug-compile");
  app.add_option("input", options.inputPath, "MLIR text or bytecode")
      ->required();
  app.add_option("-o,--output", options.outputPath, "The .snug file to write")
      ->required();
  app.add_option("--target", targetName,
                 "gpu (default), minimal, cpu, native, or a file from snug-run "
                 "--describe");
  app.add_option("--planner", options.planner,
                 "best (default), none, greedy, nnvm, executorch or nntrainer");
  app.add_option("--report", options.reportPaths,
                 "Write the plan to FILE.json or FILE.html; may be repeated")
      ->allow_extra_args(false);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError &error) {
    return error.get_exit_code() == 0
               ? app.exit(error)
               : fail(std::string(error.what()) + "; see --help");
  }

  if (!planner::parseMethod(options.planner))
    return fail("unknown planner '" + options.planner + "'; see --help");
  Result<Target> target = targetName == "native" ? runtime::describeDevice()
                                                 : loadTarget(targetName);
  if (!target.ok())
    return fail(target.error().message);
  options.target = *target;

  std::optional<Report> report = compile(options, llvm::errs());
  if (!report)
    return 1;
  llvm::outs() << formatSummary(*report);
  return 0;
}
