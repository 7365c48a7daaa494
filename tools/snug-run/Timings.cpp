//===- Timings.cpp - The table of --profile -------------------------------===//

#include "Timings.h"

#include "Handles.h"
#include "snug/Support/Text.h"
#include "snug/Support/Try.h"

#include <algorithm>
#include <iomanip>
#include <sstream>

namespace snug::run {
namespace {

/// The figures of one line.
struct Total {
  Total &add(const snug_timing &timing) {
    auto runs = static_cast<double>(timing.run_count);
    runCount += timing.run_count;
    nanoseconds += static_cast<double>(timing.nanoseconds);
    operations += 2 * runs * static_cast<double>(timing.work);
    bytes += runs * static_cast<double>(timing.size_bytes);
    return *this;
  }

  uint64_t runCount = 0;
  double nanoseconds = 0;
  double operations = 0;
  double bytes = 0;
};

std::string formatRatio(double amount, double whole, int precision) {
  if (whole == 0)
    return "-";
  std::ostringstream text;
  text << std::fixed << std::setprecision(precision) << amount / whole;
  return text.str();
}

std::string getName(const snug_timing &timing) {
  return (timing.is_upload ? "upload " : "") + std::string(timing.name);
}

} // namespace

Result<std::vector<snug_timing>> readTimings(snug_instance *instance,
                                             uint32_t entry, uint64_t count) {
  std::vector<snug_timing> timings;
  for (uint64_t index = 0; index < count; ++index) {
    SNUG_TRY_LET(timing, query<snug_timing>(snug_instance_get_timing, instance,
                                            entry, index));
    if (timing.run_count != 0)
      timings.push_back(timing);
  }
  return timings;
}

void printTimings(const std::string &entry,
                  const std::vector<snug_timing> &timings,
                  double callMilliseconds, std::ostream &out) {
  size_t nameWidth = 0;
  for (const snug_timing &timing : timings)
    nameWidth = std::max(nameWidth, getName(timing).size());
  auto printLine = [&](std::initializer_list<std::string> figures,
                       std::string name, const std::string &location) {
    for (const std::string &figure : figures)
      out << std::setw(8) << figure << " ";
    if (!location.empty())
      name.resize(std::max(name.size(), nameWidth) + 2, ' ');
    out << " " << escapeControls(name + location) << "\n";
  };
  auto printTotal = [&](const std::string &step, const Total &total,
                        const std::string &name, const std::string &location) {
    printLine({step, std::to_string(total.runCount),
               formatRatio(total.nanoseconds, 1e6, 3),
               formatRatio(total.nanoseconds, 1e4 * callMilliseconds, 1),
               formatRatio(total.operations,
                           total.operations == 0 ? 0 : total.nanoseconds, 2),
               formatRatio(total.bytes, total.nanoseconds, 2)},
              name, location);
  };

  out << escapeControls(entry) << ": profile of a call of "
      << formatRatio(callMilliseconds, 1, 3) << " ms\n";
  printLine({"step", "runs", "ms", "%", "GFLOP/s", "GB/s"}, "kernel",
            "location");
  Total dispatches;
  Total uploads;
  for (const snug_timing &timing : timings) {
    printTotal(std::to_string(timing.step), Total().add(timing),
               getName(timing), timing.location);
    (timing.is_upload ? uploads : dispatches).add(timing);
  }
  printTotal("total", dispatches, "dispatches", "");
  if (uploads.runCount != 0)
    printTotal("total", uploads, "uploads", "");
}

} // namespace snug::run
