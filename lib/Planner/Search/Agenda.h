//===- Agenda.h - Choose where the search branches next ---------*- C++ -*-===//
// Every valley offers its most urgent section, and a tournament tree holds the
// offers. Only valleys next to a change are looked at again, so the cost of a
// move depends on its surroundings and not on the length of the trace.
//===----------------------------------------------------------------------===//

#ifndef SNUG_LIB_PLANNER_SEARCH_AGENDA_H
#define SNUG_LIB_PLANNER_SEARCH_AGENDA_H

#include "PartialPlan.h"

namespace snug::planner {

/// Which section is most urgent. Each rule favours those with few candidates
/// and many past conflicts.
enum class Focus : uint8_t { LowestFloor, FewestCandidates, LeastSlack };

class Agenda {
public:
  struct Entry {
    Stretch valley;
    uint32_t section = 0;
    /// The least goes first.
    double score = std::numeric_limits<double>::infinity();
  };

  Agenda(const Problem &problem, const PartialPlan &plan, uint64_t capacity,
         Focus focus, const std::vector<double> &conflictWeights,
         uint64_t &steps);

  void noteChange(Stretch stretch) { changes.push_back(stretch); }

  /// The plan must be incomplete.
  Entry findMostUrgent();

private:
  void refresh(Stretch stretch);
  void offer(uint32_t section, const Entry &entry);
  Entry rate(Stretch valley);
  double scoreSection(uint32_t section, uint32_t candidateCount) const;

  const std::vector<Item> &items;
  const PartialPlan &plan;
  uint64_t capacity;
  Focus focus;
  const std::vector<double> &conflictWeights;
  uint64_t &steps;

  /// Node i has children 2i and 2i + 1. The second half has a leaf for each
  /// section, filled where a valley starts.
  std::vector<Entry> tree;
  std::vector<Stretch> changes;
  std::vector<uint32_t> candidates, countChanges;
};

} // namespace snug::planner

#endif // SNUG_LIB_PLANNER_SEARCH_AGENDA_H
