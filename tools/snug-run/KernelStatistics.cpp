//===- KernelStatistics.cpp - The output of --kernel-stats ----------------===//

#include "KernelStatistics.h"

#include "snug/Support/Text.h"

#include <nlohmann/json.hpp>

namespace snug::run {
namespace {

using nlohmann::ordered_json;

ordered_json describeKernel(const runtime::KernelStatistics &kernel) {
  auto orNull = [](std::optional<uint64_t> figure) {
    return figure ? ordered_json(*figure) : ordered_json();
  };
  runtime::StatisticsSummary summary = runtime::summarize(kernel.reported);
  ordered_json reported = ordered_json::object();
  for (const runtime::Statistic &statistic : kernel.reported)
    std::visit([&](auto value) { reported[statistic.name] = value; },
               statistic.value);
  return {{"name", kernel.name},
          {"registers", orNull(summary.registers)},
          {"spills", orNull(summary.spills)},
          {"scratch_bytes", orNull(summary.scratchBytes)},
          {"atomics", kernel.atomics},
          {"instructions", orNull(summary.instructions)},
          {"driver", reported}};
}

/// The numbers among `figures`.
std::string listFigures(const ordered_json &figures) {
  std::string text;
  for (const auto &item : figures.items())
    if (item.value().is_number() || item.value().is_boolean())
      text +=
          (text.empty() ? "" : ", ") + item.key() + " " + item.value().dump();
  return escapeControls(text);
}

} // namespace

void printStatistics(const runtime::ProgramStatistics &program, bool asJson,
                     std::ostream &out) {
  ordered_json kernels = ordered_json::array();
  for (const runtime::KernelStatistics &kernel : program.kernels)
    kernels.push_back(describeKernel(kernel));
  if (asJson) {
    // A driver's names need not be valid UTF-8.
    out << ordered_json{{"device", program.device}, {"kernels", kernels}}.dump(
               2, ' ', false, ordered_json::error_handler_t::replace)
        << "\n";
    return;
  }
  out << "kernels on " << escapeControls(program.device) << "\n";
  for (const ordered_json &kernel : kernels)
    out << escapeControls(kernel["name"].get<std::string>()) << ": "
        << listFigures(kernel) << "\n  " << listFigures(kernel["driver"])
        << "\n";
}

void warnOfSpills(const runtime::ProgramStatistics &program,
                  std::ostream &out) {
  for (const runtime::KernelStatistics &kernel : program.kernels) {
    runtime::StatisticsSummary summary = runtime::summarize(kernel.reported);
    if (summary.spills.value_or(0) == 0 &&
        summary.scratchBytes.value_or(0) == 0)
      continue;
    out << "snug-run: warning: kernel '" << escapeControls(kernel.name)
        << "' spills registers to memory that no budget counts; compile with "
           "--target=mobile, or a lower register_words\n";
  }
}

} // namespace snug::run
