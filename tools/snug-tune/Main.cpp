//===- Main.cpp - Time a file of candidates, without the compiler ---------===//

#include "../ProgressBar.h"
#include "snug/Support/Paths.h"
#include "snug/Support/Text.h"
#include "snug/Support/Try.h"
#include "snug/Tuning/Tuner.h"

#include <CLI/CLI.hpp>
#include <csignal>

using namespace snug;

static Status runTool(int argc, char **argv) {
  std::string candidatesPath;
  tuning::TunerOptions options;
  CLI::App app("Times candidate kernels on this device, and keeps the best for "
               "snug-compile --tuning.",
               "snug-tune");
  app.add_option("candidates", candidatesPath,
                 "A file from snug-compile --candidates")
      ->required();
  app.add_option("--tuning", options.path, "The JSON file to write or extend")
      ->required();
  app.add_option("--tune-seconds", options.limitSeconds, "The time limit")
      ->capture_default_str();
  app.add_option("--device", options.device, "An index, or part of a name");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError &error) {
    if (error.get_exit_code() != 0)
      return Error{std::string(error.what()) + "; see --help"};
    app.exit(error);
    return {};
  }
  if (options.path.empty())
    return Error{"--tuning needs the name of a file"};
  SNUG_TRY(checkSparesInputs({options.path}, {candidatesPath}));
  SNUG_TRY_LET(candidates, tuning::loadCandidates(candidatesPath));

  ProgressBar bar;
  std::string summary;
  options.warn = [&](const std::string &text) {
    bar.erase();
    std::cerr << "snug-tune: warning: " << escapeControls(text) << "\n";
  };
  options.onProgress = [&](double doneShare, const std::string &text) {
    if (doneShare < 1)
      bar.show(doneShare, text);
    summary = text;
  };
  SNUG_TRY(tuning::tune(candidates, options));
  bar.erase();
  std::cout << escapeControls(summary) << "\n";
  return {};
}

int main(int argc, char **argv) {
#ifdef SIGXFSZ
  // A limit on file size is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
#endif
  Status status;
  try {
    status = runTool(argc, argv);
  } catch (const std::bad_alloc &) {
    status = Error{"out of host memory"};
  }
  if (status.ok())
    return 0;
  std::cerr << "snug-tune: error: " << escapeControls(status.error().message)
            << "\n";
  return 1;
}
