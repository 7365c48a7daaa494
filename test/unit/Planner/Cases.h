//===- Cases.h - Problems for the planner, and their check ------*- C++ -*-===//

#ifndef SNUG_TEST_UNIT_PLANNER_CASES_H
#define SNUG_TEST_UNIT_PLANNER_CASES_H

#include "Random.h"
#include "snug/Planner/Planner.h"

#include <gtest/gtest.h>

#include <array>

namespace snug::planner::test {

inline constexpr std::array allMethods = {
    Method::Best, Method::None,       Method::Greedy,
    Method::Nnvm, Method::ExecuTorch, Method::Nntrainer};

inline bool liveTogether(const Buffer &a, const Buffer &b) {
  return std::max(a.lower, b.lower) < std::min(a.upper, b.upper);
}

/// Plans `buffers`, and fails the test unless the plan is aligned, inside its
/// arena and free of overlap. Shares no code with the planner.
Plan planAndCheck(const std::vector<Buffer> &buffers,
                  const Options &options = {});

/// Any lives within `stepCount` steps, empty ones and size 0 included.
std::vector<Buffer> makeRandomBuffers(Random &random, uint32_t count,
                                      uint32_t stepCount, uint32_t maxBytes);

/// Cuts a rectangle of `heightBytes` into `count` pieces, which thus fit it.
std::vector<Buffer> makePerfectPacking(Random &random, uint32_t count,
                                       uint32_t heightBytes);

/// The results of ops that each read up to three recent results.
std::vector<Buffer> makeNetwork(Random &random, uint32_t opCount);

void shuffle(std::vector<Buffer> &buffers, Random &random);

} // namespace snug::planner::test

#endif // SNUG_TEST_UNIT_PLANNER_CASES_H
