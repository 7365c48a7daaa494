//===- Random.h - Seeded numbers for the planner's tests --------*- C++ -*-===//

#ifndef SNUG_TEST_UNIT_PLANNER_RANDOM_H
#define SNUG_TEST_UNIT_PLANNER_RANDOM_H

#include <cstdint>
#include <random>

namespace snug::planner::test {

/// The standard's distributions differ between libraries; its engines do not.
class Random {
public:
  explicit Random(uint64_t seed) : engine(seed) {}

  /// Both ends are included.
  uint32_t pick(uint32_t least, uint32_t most) {
    return least + engine() % (most - least + 1);
  }

  bool oneIn(uint32_t count) { return pick(1, count) == 1; }

private:
  std::mt19937_64 engine;
};

} // namespace snug::planner::test

#endif // SNUG_TEST_UNIT_PLANNER_RANDOM_H
