//===- snug-plan.cpp - Give the buffers of a CSV file their offsets -------===//

#include "Table.h"
#include "snug/Support/AtomicFile.h"
#include "snug/Support/MappedFile.h"
#include "snug/Support/Paths.h"
#include "snug/Support/Try.h"

#include <CLI/CLI.hpp>

#include <iostream>

namespace snug::planner {
namespace {

constexpr std::string_view methodList =
    "best, none, greedy, nnvm, executorch or nntrainer";

Result<Table> readTable(const std::string &path) {
  SNUG_TRY_LET(file, MappedFile::open(path));
  std::span<const std::byte> bytes = file.getBytes();
  return parseTable(
      {reinterpret_cast<const char *>(bytes.data()), bytes.size()}, path);
}

Status planFile(const std::string &input,
                const std::optional<std::string> &output,
                const Options &options) {
  SNUG_TRY(checkSparesInputs({output.value_or("")}, {input}));
  SNUG_TRY_LET(table, readTable(input));
  for (const std::string &warning : table.warnings)
    std::cerr << "snug-plan: warning: " << warning << "\n";
  Result<Plan> result = plan(table.buffers, options);
  // The table has refused all else that a planner does.
  if (!result.ok())
    return Error{input + ": " + result.error().message + "; " +
                 describeOverflow(table)};
  if (output)
    SNUG_TRY(writeFileAtomically(*output, formatTable(table, *result)));
  // The table may be on its way down a pipe.
  (output == "/dev/stdout" ? std::cerr : std::cout)
      << "buffers: " << table.buffers.size() << "\n"
      << "arena_bytes: " << result->arenaBytes << "\n"
      << "lower_bound_bytes: " << result->lowerBoundBytes << "\n"
      << "optimal: " << (result->optimal ? "true" : "false") << "\n";
  return {};
}

Status runTool(int argc, char **argv) {
  std::string input, methodName = "best";
  std::optional<std::string> output;
  Options options;
  CLI::App app("Gives buffers their offsets in the least arena, so that those "
               "live together share no byte.",
               "snug-plan");
  app.add_option("input", input,
                 "CSV with columns id, lower, upper, size and optionally "
                 "alignment; a buffer is live on [lower, upper)")
      ->required();
  app.add_option("-o,--output", output,
                 "CSV to write: the same rows, with offset");
  app.add_option("--planner", methodName, std::string(methodList))
      ->capture_default_str();
  app.add_option("--effort", options.effort,
                 "Multiplies the steps of the search; 0 turns it off")
      ->check(CLI::Range(int64_t(0), int64_t(UINT32_MAX)))
      ->capture_default_str();
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp &) {
    std::cout << app.help();
    return {};
  } catch (const CLI::ParseError &error) {
    return Error{std::string(error.what()) + "; see --help"};
  }
  std::optional<Method> method = parseMethod(methodName);
  if (!method)
    return Error{"unknown planner '" + methodName + "'; use " +
                 std::string(methodList)};
  options.method = *method;
  return planFile(input, output, options);
}

} // namespace
} // namespace snug::planner

int main(int argc, char **argv) {
  snug::Status status;
  try {
    status = snug::planner::runTool(argc, argv);
  } catch (const std::bad_alloc &) {
    status = snug::Error{"out of memory"};
  }
  if (status.ok() && !std::cout.flush())
    status = snug::Error{"cannot write to standard output"};
  if (status.ok())
    return 0;
  std::cerr << "snug-plan: error: " << status.error().message << "\n";
  return 1;
}
