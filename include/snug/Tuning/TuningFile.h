//===- TuningFile.h - The configurations that a device chose ----*- C++ -*-===//

#ifndef SNUG_TUNING_TUNINGFILE_H
#define SNUG_TUNING_TUNINGFILE_H

#include "snug/Format/Target.h"

#include <functional>
#include <map>

namespace snug::tuning {

/// The fields of a `#snug.config`.
using Fields = std::map<std::string, int64_t>;

struct Choice {
  Fields config;
  /// These two are for people: the kernel's name where it was timed, and how
  /// many times as fast as its default it was.
  std::string name;
  double speedup = 1;
};

struct Tuning {
  /// Of the snug that built the candidates.
  std::string version;
  /// The name of the device that timed them.
  std::string device;
  Target target;
  /// By the keys of kernels.
  std::map<std::string, Choice> choices;
};

using Warn = std::function<void(const std::string &)>;

/// This snug's.
std::string getVersion();

std::string formatTuning(const Tuning &tuning);

/// Of another version than `version`, nothing else is read.
Result<Tuning> parseTuning(std::span<const std::byte> bytes,
                           const std::string &version);

/// The file at `path`, if it has the version, the target and any device of
/// `wanted`. Otherwise it warns, and gives `wanted`.
Result<Tuning> loadTuning(const std::string &path, const Tuning &wanted,
                          const Warn &warn);

} // namespace snug::tuning

#endif // SNUG_TUNING_TUNINGFILE_H
