//===- Options.cpp - The command line of snug-run -------------------------===//
// CLI11 collects values by flag. The order in which it met the flags then tells
// which call each value belongs to.
//===----------------------------------------------------------------------===//

#include "Options.h"

#include "snug/Support/ParseSize.h"
#include "snug/Support/Paths.h"
#include "snug/Support/Try.h"

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>
#include <map>

namespace snug::run {
namespace {

constexpr const char *callGroup = "Per call, after its --entry";

void declareCallFlags(CLI::App &app) {
  auto declare = [&](const char *flag, const char *value, const char *help) {
    app.add_option(flag)
        ->description(help)
        ->type_name(value)
        ->take_all()
        ->group(callGroup);
  };
  declare("--entry", "NAME",
          "Start another call [the only entry point, or main]");
  declare("--input", "F.npy", "The next input");
  declare("--output", "F.npy", "Write the next result");
  declare("--expect", "F.npy", "Fail unless the next result matches");
  declare("--tolerance", "X",
          "Allowed error, relative to the largest expected magnitude [2e-4]");
  declare("--read", "NAME=F.npy", "Write an exposed value or a state");
  declare("--until", "NAME", "End the call at this exposed value");
  declare("--repeat", "N", "Run N times and print the median time");
}

template <typename Number>
std::optional<Number> parseNumber(const std::string &text) {
  Number number{};
  const char *end = text.data() + text.size();
  auto parsed = std::from_chars(text.data(), end, number);
  return parsed.ec == std::errc() && parsed.ptr == end ? std::optional(number)
                                                       : std::nullopt;
}

Status applyCallFlag(const std::string &flag, const std::string &value,
                     CallOptions &call) {
  if (flag == "--input") {
    call.inputs.push_back(value);
  } else if (flag == "--output") {
    call.outputs.push_back(value);
  } else if (flag == "--expect") {
    call.expects.push_back(value);
  } else if (flag == "--read") {
    size_t equals = value.find('=');
    if (equals == std::string::npos)
      return Error{"--read takes NAME=F.npy, not '" + value + "'"};
    call.reads.push_back({value.substr(0, equals), value.substr(equals + 1)});
  } else if (flag == "--until") {
    if (call.until)
      return Error{"a call takes only one --until"};
    call.until = value;
  } else if (flag == "--repeat") {
    call.repeat = parseNumber<uint32_t>(value);
    if (call.repeat.value_or(0) == 0)
      return Error{"--repeat takes a positive count, not '" + value + "'"};
  } else {
    call.tolerance = parseNumber<double>(value).value_or(-1);
    if (!std::isfinite(call.tolerance) || call.tolerance < 0)
      return Error{"--tolerance takes a number that is not negative, not '" +
                   value + "'"};
  }
  return {};
}

Result<std::vector<CallOptions>> groupCalls(const CLI::App &app) {
  bool namesEntries = app.count("--entry") != 0;
  CallOptions defaults;
  std::vector<CallOptions> calls;
  std::map<const CLI::Option *, size_t> usedValues;
  for (const CLI::Option *option : app.parse_order()) {
    if (option->get_group() != callGroup)
      continue;
    std::string flag = option->get_name();
    const std::string &value = option->results()[usedValues[option]++];
    if (flag == "--entry")
      calls.emplace_back(defaults).entry = value;
    else if (calls.empty() && namesEntries && flag != "--tolerance")
      return Error{flag + " must come after the --entry that it belongs to"};
    else
      SNUG_TRY(
          applyCallFlag(flag, value, calls.empty() ? defaults : calls.back()));
  }
  if (calls.empty())
    calls.push_back(defaults);
  return calls;
}

/// Arrays and state may be updated in place, since all are read first.
Status checkPaths(const Options &options) {
  std::vector<std::string> inputs = options.bases,
                           outputs = {options.pipelineCache};
  inputs.push_back(options.program.value_or(""));
  for (const CallOptions &call : options.calls) {
    outputs.insert(outputs.end(), call.outputs.begin(), call.outputs.end());
    for (const Read &read : call.reads)
      outputs.push_back(read.path);
  }
  SNUG_TRY(checkSparesInputs({options.saveState.value_or("")}, inputs));
  inputs.push_back(options.loadState.value_or(""));
  return checkSparesInputs(outputs, inputs);
}

} // namespace

Result<Options> parseOptions(int argc, char **argv) {
  Options options;
  std::string program, budget;
  CLI::App app("Runs a program made by snug-compile on a Vulkan device.",
               "snug-run");
  app.add_option("program", program, "The program")->type_name("M.snug");
  app.add_option("--device", options.device,
                 "An index, or part of a name [a GPU if there is one]")
      ->type_name("DEVICE");
  app.add_option("--share-with", options.bases,
                 "First load a program that holds constants of this one")
      ->type_name("BASE.snug")
      ->allow_extra_args(false);
  app.add_option("--load-state", options.loadState,
                 "Set all state before the first call")
      ->type_name("F.safetensors");
  app.add_option("--save-state", options.saveState,
                 "Write all state after the last call")
      ->type_name("F.safetensors");
  app.add_option("--pipeline-cache", options.pipelineCache,
                 "Keep compiled kernels here between runs")
      ->type_name("FILE");
  app.add_option(
         "--memory-budget", budget,
         "Use up to a size such as 25MiB, or free, to hold streamed weights")
      ->type_name("SIZE");
  app.add_option("--spill-folder", options.spillFolder,
                 "Keep what the program spills in a file here [in host memory]")
      ->type_name("FOLDER");
  app.add_flag("--describe", options.describe,
               "Print the device as a file for snug-compile --target");
  app.add_flag(
         "--info{text}", options.info,
         "Print what the file holds and run nothing; --info=json for scripts")
      ->needs("program")
      ->excludes("--describe");
  app.add_flag("--kernel-stats{text}", options.kernelStats,
               "Print the driver's statistics of each kernel, warn of spills "
               "and run nothing; --kernel-stats=json for scripts")
      ->needs("program")
      ->excludes("--describe", "--info");
  app.add_flag("--validate", options.validate,
               "Fail on any warning of the Khronos validation layer");
  app.add_flag("--check-bounds", options.checkBounds,
               "As --validate, and fail on an access outside a binding; slow");
  app.add_flag("--poison", options.poison,
               "Overwrite dead arena bytes after each dispatch");
  app.add_flag("--profile", options.profile,
               "Print the time and the speed of each dispatch and upload");
  app.add_flag("--stats", options.stats,
               "Print the most bytes allocated through Vulkan");
  declareCallFlags(app);
  app.footer("Without --output, --expect or --read, a call prints the start of "
             "each result.");
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp &) {
    return Options{.help = app.help()};
  } catch (const CLI::ParseError &error) {
    return Error{std::string(error.what()) + "; see --help"};
  }

  if (app.count("program") != 0)
    options.program = program;
  else if (!options.describe)
    return Error{"no .snug file was given; see --help"};
  SNUG_TRY_LET(calls, groupCalls(app));
  options.calls = std::move(calls);
  for (const auto &[flag, form] : {std::pair("--info", options.info),
                                   {"--kernel-stats", options.kernelStats}})
    if (app.count(flag) != 0 && form != "text" && form != "json")
      return Error{flag + (" takes text or json, not '" + form + "'")};
  if (app.count("--memory-budget") != 0) {
    options.budgetBytes = parseSize(budget).value_or(0);
    if (options.budgetBytes == 0 && budget != "free")
      return Error{
          "--memory-budget takes bytes, a size such as 20MiB, or free, not '" +
          budget + "'"};
  }
  SNUG_TRY(checkPaths(options));
  return options;
}

} // namespace snug::run
