//===- Statistics.h - What a driver makes of each kernel --------*- C++ -*-===//
// For snug-run. It is no part of the C API, and so stays out of libsnug.so.
//===----------------------------------------------------------------------===//

#ifndef SNUG_RUNTIME_STATISTICS_H
#define SNUG_RUNTIME_STATISTICS_H

#include "snug/Support/Result.h"

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace snug::runtime {

/// Under the driver's own name.
struct Statistic {
  std::string name;
  std::variant<bool, int64_t, uint64_t, double> value;
};

/// Unset where the driver has no figure that snug knows by name.
struct StatisticsSummary {
  std::optional<uint64_t> registers;
  std::optional<uint64_t> instructions;
  /// Spilled registers or the stores of them, as the driver counts.
  std::optional<uint64_t> spills;
  std::optional<uint64_t> scratchBytes;
};

struct KernelStatistics {
  std::string name;
  /// In its SPIR-V.
  uint64_t atomics = 0;
  std::vector<Statistic> reported;
};

struct ProgramStatistics {
  std::string device;
  std::vector<KernelStatistics> kernels;
};

/// Builds the kernels of the file at `path` as a load would, but allocates no
/// memory. The other two arguments are as in `snug_device_options`.
Result<ProgramStatistics>
gatherStatistics(const std::string &path, const std::string &selector,
                 std::function<void(const char *)> onValidationMessage);

StatisticsSummary summarize(const std::vector<Statistic> &reported);

} // namespace snug::runtime

#endif // SNUG_RUNTIME_STATISTICS_H
