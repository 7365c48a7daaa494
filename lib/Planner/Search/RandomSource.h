//===- RandomSource.h - Random choices that are the same everywhere -------===//

#ifndef SNUG_LIB_PLANNER_SEARCH_RANDOMSOURCE_H
#define SNUG_LIB_PLANNER_SEARCH_RANDOMSOURCE_H

#include <cstdint>
#include <random>

namespace snug::planner {

/// The standard fixes the output of its engines, but not of its distributions.
// NOLINTNEXTLINE(bugprone-random-generator-seed): plans must be reproducible.
class RandomSource {
public:
  /// In [0, count).
  uint64_t draw(uint64_t count) { return engine() % count; }

  /// In [0, 1).
  double drawFraction() { return double(engine() >> 11) * 0x1p-53; }

private:
  std::mt19937_64 engine;
};

} // namespace snug::planner

#endif // SNUG_LIB_PLANNER_SEARCH_RANDOMSOURCE_H
