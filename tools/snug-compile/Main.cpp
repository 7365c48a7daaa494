//===- Main.cpp - Compile a model into a .snug file -----------------------===//

#include "../ProgressBar.h"
#include "snug/Driver/Compile.h"
#include "snug/Passes/Budget.h"
#include "snug/Planner/Planner.h"
#include "snug/Runtime/Describe.h"
#include "snug/Support/Paths.h"
#include "snug/Support/Text.h"
#include "snug/Tuning/Tuner.h"
#include "llvm/Support/raw_ostream.h"

#include <CLI/CLI.hpp>
#include <csignal>

using namespace snug;

static int fail(const std::string &message) {
  llvm::errs() << "error: " << escapeControls(message) << "\n";
  return 1;
}

/// `NAME:ARG:RESULT`, where the name may hold colons too.
static std::optional<TiedState> parseState(llvm::StringRef text) {
  auto [rest, result] = text.rsplit(':');
  auto [name, argument] = rest.rsplit(':');
  TiedState state{name.str()};
  if (name.empty() || argument.getAsInteger(10, state.argument) ||
      result.getAsInteger(10, state.result))
    return std::nullopt;
  return state;
}

/// Gives the summary.
static std::optional<std::string> compileWithProgress(CompileOptions options) {
  // Less is written before the bar could be read.
  constexpr uint64_t minShownBytes = 32 << 20;
  // Messages wait until the bar is off their line.
  llvm::buffer_ostream errors(llvm::errs());
  ProgressBar bar;
  options.onProgress = [&](uint64_t doneBytes, uint64_t totalBytes) {
    if (totalBytes >= minShownBytes)
      bar.show(double(doneBytes) / double(totalBytes),
               formatSize(doneBytes) + " of " + formatSize(totalBytes));
  };
  options.onSearch = [&](llvm::StringRef text) { bar.show(text.str()); };
  std::string tuningSummary;
  options.onTuning = [&](double doneShare, const std::string &text) {
    if (doneShare < 1)
      bar.show(doneShare, text);
    else
      tuningSummary = text + "\n";
  };
  std::optional<Report> report = compile(options, errors);
  if (!report)
    return std::nullopt;
  return formatSummary(*report) + tuningSummary;
}

int main(int argc, char **argv) {
  // A limit on file size is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);

  CompileOptions options;
  std::string targetName = "gpu";
  std::vector<std::string> states, metadata;
  CLI::App app("Compiles linalg or TOSA on tensors into a .snug file.",
               "snug-compile");
  auto addList = [&](const char *flag, std::vector<std::string> &values,
                     const std::string &help) {
    app.add_option(flag, values, help + "; may be repeated")
        ->allow_extra_args(false);
  };
  app.add_option("inputs", options.inputPaths,
                 "MLIR text or bytecode; several join into one program")
      ->required();
  app.add_option("-o,--output", options.outputPath, "The .snug file to write")
      ->required();
  app.add_option("--target", targetName,
                 "gpu (default), mobile, desktop, minimal, cpu, native, or a "
                 "file from snug-run --describe");
  app.add_option("--planner", options.planner,
                 "best (default), none, greedy, nnvm, executorch or nntrainer");
  addList("--report", options.reportPaths,
          "Write the plan to FILE.json or FILE.html");
  app.add_option(
      "--report-title", options.reportTitle,
      "The heading of the HTML report; by default the inputs' names");
  addList("--shapes", options.shapes,
          "Make an entry point of these shapes, as in main:1x128,1x{n}");
  addList("--bounds", options.bounds,
          "The range of a size that varies, as in n=512 or n=8..512");
  addList("--weights", options.weightPaths,
          "A safetensors file, the index of a sharded set, or their folder");
  addList(
      "--state", states,
      "NAME:ARG:RESULT ties an argument and a result, by position, to a state");
  addList("--metadata", metadata, "KEY=VALUE is text that travels in the file");
  addList("--freeze", options.frozenStates,
          "Turn the state of this name, or all, into a constant");
  app.add_option(
         "--memory-budget", options.memoryBudget,
         "Fit the device memory in a size such as 20MiB, or the least: min")
      ->check([](const std::string &size) {
        return size == "min" || parseSize(size)
                   ? ""
                   : "expected bytes, a size such as 20MiB, or min, not '" +
                         size + "'";
      });
  app.add_option("--lookahead", options.lookahead,
                 "Copy streamed weights this many kernels early")
      ->check(CLI::Range(0, 1000))
      ->needs("--memory-budget");
  app.add_flag("--spill", options.spill,
               "Let a budget keep intermediates in host memory or a file")
      ->needs("--memory-budget");
  app.add_option("--compress-weights", options.weightFormat,
                 "Store and hold large weights narrower, which changes results")
      ->check(CLI::IsMember(
          {"f16", "int8", "int7", "int6", "int5", "int4", "int3", "int2"}));
  app.add_option("--compress-state", options.stateFormat,
                 "Hold large state narrower, which changes results")
      ->check(CLI::IsMember({"f16", "int8"}));
  app.add_option("--share-with", options.basePath,
                 "Leave out the constants that this .snug file holds");
  app.add_option("--until", options.until, "End the run at this exposed value");
  app.add_flag("--donate-inputs", options.donateInputs,
               "Let each call reuse the bytes of its inputs");
  app.add_flag(
      "--tune", options.tune,
      "Time candidate kernels on the device present, and use the best");
  app.add_option("--tuning", options.tuningPath,
                 "Use the choices in this JSON file, which --tune extends");
  app.add_option("--tune-seconds", options.tuneSeconds,
                 "The time limit of --tune")
      ->default_str(std::to_string(int(tuning::defaultLimitSeconds)))
      ->needs("--tune");
  app.add_option("--candidates", options.candidatesPath,
                 "Also write the candidates to this file, for snug-tune");
  // For the Python package, which takes each flag as a keyword.
  app.add_flag_callback(
         "--list-flags",
         [&] {
           for (const CLI::Option *option : app.get_options())
             if (option->nonpositional() && !option->get_group().empty())
               llvm::outs() << option->get_lnames().front() << "\n";
           throw CLI::Success();
         })
      ->group("");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError &error) {
    return error.get_exit_code() == 0
               ? app.exit(error)
               : fail(std::string(error.what()) + "; see --help");
  }

  for (const std::string &text : states) {
    std::optional<TiedState> state = parseState(text);
    if (!state)
      return fail("--state takes NAME:ARG:RESULT, as in cache:1:0, not '" +
                  text + "'");
    options.states.push_back(*state);
  }
  for (llvm::StringRef text : metadata) {
    auto [key, value] = text.split('=');
    if (!text.contains('='))
      return fail("--metadata takes KEY=VALUE, not '" + text.str() + "'");
    if (!options.metadata.emplace(key, value).second)
      return fail("--metadata has the key '" + key.str() + "' twice");
  }
  if (!planner::parseMethod(options.planner))
    return fail("unknown planner '" + options.planner + "'; see --help");
  Result<Target> target = targetName == "native" ? runtime::describeDevice()
                                                 : loadTarget(targetName);
  if (!target.ok())
    return fail(target.error().message);
  options.target = *target;
  if (targetName != "native" && !getPresetTarget(targetName)) {
    std::vector<std::string> outputs = options.reportPaths;
    llvm::append_values(outputs, options.outputPath, options.candidatesPath,
                        options.tuningPath);
    if (Status spared = checkSparesInputs(outputs, {targetName}); !spared.ok())
      return fail(spared.error().message);
  }

  std::optional<std::string> summary = compileWithProgress(options);
  if (!summary)
    return 1;
  llvm::outs() << escapeControls(*summary, "\n");
  return 0;
}
