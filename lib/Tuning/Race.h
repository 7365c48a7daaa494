//===- Race.h - Tell the fastest of a few from noise ------------*- C++ -*-===//

#ifndef SNUG_LIB_TUNING_RACE_H
#define SNUG_LIB_TUNING_RACE_H

#include "snug/Support/Result.h"

#include <functional>

namespace snug::tuning {

struct Sample {
  /// By the steadiest clock that shows the device's work.
  double seconds = 0;
  double wallSeconds = 0;
};

struct Winner {
  size_t runner = 0;
  double speedup = 1;
};

/// Times the runners in turns. Runner 0 wins, unless another is faster beyond
/// noise.
Result<Winner> race(size_t runnerCount,
                    const std::function<Result<Sample>(size_t)> &measure);

} // namespace snug::tuning

#endif // SNUG_LIB_TUNING_RACE_H
