//===- Bundling.h - Join items that form a rectangle ------------*- C++ -*-===//

#ifndef SNUG_LIB_PLANNER_SEARCH_BUNDLING_H
#define SNUG_LIB_PLANNER_SEARCH_BUNDLING_H

#include "../Problem.h"
#include "RandomSource.h"

namespace snug::planner {

/// A smaller problem with the same loads. Each of its placements gives one of
/// the original, but it may have none where the original has.
class Bundling {
public:
  Bundling(const Problem &original, RandomSource &random, uint64_t &steps);

  const Problem &getProblem() const { return problem; }

  Placement unbundle(const Placement &placement) const;

private:
  /// `member` lies `offset` above the start of `host`.
  struct Join {
    uint32_t member, host;
    uint64_t offset;
  };

  void joinInTime();
  void joinInSpace(RandomSource &random);
  void absorb(Item &host, Item &member, uint64_t offset);

  size_t itemCount;
  /// The `buffer` of a bundle is the original item that it grew from.
  std::vector<Item> bundles;
  std::vector<Join> joins;
  Problem problem;
};

} // namespace snug::planner

#endif // SNUG_LIB_PLANNER_SEARCH_BUNDLING_H
