//===- Portfolio.h - Restart the search in many ways ------------*- C++ -*-===//

#ifndef SNUG_LIB_PLANNER_SEARCH_PORTFOLIO_H
#define SNUG_LIB_PLANNER_SEARCH_PORTFOLIO_H

#include "Backtracking.h"
#include "RandomSource.h"

namespace snug::planner {

/// A series of short searches on one problem, each with another strategy.
class Portfolio {
public:
  explicit Portfolio(const Problem &problem)
      : problem(problem), conflictWeights(problem.sectionCount, 1) {}

  /// Runs the next search. `round` counts from 1 and sets its length.
  Verdict search(uint64_t capacity, uint64_t round, uint64_t lastStep,
                 RandomSource &random, uint64_t &steps);

private:
  const Problem &problem;
  /// What earlier searches learned: one plus a fading count of conflicts.
  std::vector<double> conflictWeights;
  uint64_t searchCount = 0;
};

} // namespace snug::planner

#endif // SNUG_LIB_PLANNER_SEARCH_PORTFOLIO_H
