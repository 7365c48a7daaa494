//===- Main.cpp - Find the first op that the device gets wrong ------------===//

#include "Check.h"
#include "llvm/Support/raw_ostream.h"

#include <CLI/CLI.hpp>

static int fail(const std::string &message) {
  llvm::errs() << "error: " << message << "; see --help\n";
  return 1;
}

int main(int argc, char **argv) {
  snug::check::Options options;
  CLI::App app("Runs a model on the device and on the CPU, and names the first "
               "op that differs.",
               "snug-check");
  app.add_option("models", options.compile.inputPaths, "MLIR text or bytecode")
      ->required();
  app.add_option("--input", options.inputPaths, "The next input, as .npy")
      ->allow_extra_args(false);
  app.add_option("--entry", options.entry,
                 "The entry point [the only one, or main]");
  app.add_option("--tolerance", options.tolerance,
                 "Allowed error, relative to a tensor's largest magnitude "
                 "[2e-4, or more for f16 and bf16]");
  app.add_option("--device", options.device,
                 "An index, or part of a name [a GPU if there is one]");
  app.add_option("--target", options.target, "As for snug-compile [gpu]");
  app.add_option("--shapes", options.compile.shapes, "As for snug-compile")
      ->allow_extra_args(false);
  app.add_option("--bounds", options.compile.bounds, "As for snug-compile")
      ->allow_extra_args(false);
  app.add_option("--weights", options.compile.weightPaths,
                 "As for snug-compile")
      ->allow_extra_args(false);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError &error) {
    return error.get_exit_code() == 0 ? app.exit(error) : fail(error.what());
  }
  if (double tolerance = options.tolerance.value_or(0);
      !std::isfinite(tolerance) || tolerance < 0)
    return fail("--tolerance takes a number that is not negative");
  return mlir::failed(snug::check::compareWithCpu(std::move(options)));
}
