//===- Tuner.h - Time candidates on a device --------------------*- C++ -*-===//

#ifndef SNUG_TUNING_TUNER_H
#define SNUG_TUNING_TUNER_H

#include "snug/Tuning/Candidates.h"

namespace snug::tuning {

inline constexpr double defaultLimitSeconds = 300;

struct TunerOptions {
  /// The tuning file to write or extend after each kernel; empty for none.
  std::string path;
  /// An index, or part of a name; empty for the launcher's choice.
  std::string device;
  double limitSeconds = defaultLimitSeconds;
  Warn warn;
  /// Takes the share that is done and a line for people. The last call has a
  /// share of 1, and sums up.
  std::function<void(double, const std::string &)> onProgress;
};

/// Chooses for each kernel that has no choice in the file yet.
Result<Tuning> tune(const Candidates &candidates, const TunerOptions &options);

} // namespace snug::tuning

#endif // SNUG_TUNING_TUNER_H
