//===- Agenda.cpp - Choose where the search branches next -----------------===//

#include "Agenda.h"

namespace snug::planner {

/// Moves that leave no choice go before all others.
static constexpr double forcedScore = -1;

static constexpr uint32_t longValley = 256;

Agenda::Agenda(const Problem &problem, const PartialPlan &plan,
               uint64_t capacity, Focus focus,
               const std::vector<double> &conflictWeights, uint64_t &steps)
    : items(problem.items), plan(plan), capacity(capacity), focus(focus),
      conflictWeights(conflictWeights), steps(steps),
      tree(2 * size_t(problem.sectionCount)),
      changes{{0, problem.sectionCount}},
      countChanges(problem.sectionCount + 1) {}

Agenda::Entry Agenda::findMostUrgent() {
  std::ranges::sort(changes, {}, &Stretch::first);
  for (size_t next = 0; next < changes.size();) {
    Stretch stale = plan.extendFlat(plan.addWalls(changes[next]));
    for (++next; next < changes.size() && changes[next].first <= stale.end;
         ++next) {
      stale.include(plan.addWalls(changes[next]));
      stale = plan.extendFlat(stale);
    }
    refresh(stale);
  }
  changes.clear();
  return tree[1];
}

void Agenda::refresh(Stretch stretch) {
  steps += 2 * (stretch.end - stretch.first);
  for (uint32_t first = stretch.first; first < stretch.end;) {
    Stretch flat = plan.extendFlat({first, first + 1});
    offer(first, plan.isValley(flat) ? rate(flat) : Entry());
    while (++first < flat.end)
      offer(first, Entry());
  }
}

void Agenda::offer(uint32_t section, const Entry &entry) {
  size_t node = tree.size() / 2 + section;
  if (entry.valley.end == 0 && tree[node].valley.end == 0)
    return;
  tree[node] = entry;
  for (node /= 2; node > 0; node /= 2, ++steps)
    tree[node] =
        tree[2 * node + (tree[2 * node + 1].score < tree[2 * node].score)];
}

Agenda::Entry Agenda::rate(Stretch valley) {
  candidates.clear();
  plan.findCandidates(valley, candidates);
  Entry best{valley, valley.first, forcedScore};
  if (candidates.empty())
    return best;
  std::fill(countChanges.begin() + valley.first,
            countChanges.begin() + valley.end, 0);
  for (uint32_t item : candidates) {
    if (plan.isFoundation(item))
      return best;
    ++countChanges[items[item].first];
    --countChanges[items[item].end];
  }

  steps += valley.end - valley.first + candidates.size();
  best.score = Entry().score;
  // Ties go to the middle of a long valley, so that long valleys halve.
  uint32_t lastForTies = valley.end - valley.first > longValley
                             ? std::midpoint(valley.first, valley.end)
                             : 0;
  uint32_t count = 0;
  for (uint32_t section = valley.first; section < valley.end; ++section) {
    count += countChanges[section];
    if (count == 0)
      continue;
    double score = scoreSection(section, count);
    if (score < best.score || (score == best.score && section <= lastForTies))
      best = {valley, section, score};
  }
  return best;
}

double Agenda::scoreSection(uint32_t section, uint32_t candidateCount) const {
  uint64_t slack = plan.getSlack(section);
  uint32_t moveCount = candidateCount + (slack > 0);
  if (moveCount == 1)
    return forcedScore;
  double ease = moveCount / conflictWeights[section];
  switch (focus) {
  case Focus::LowestFloor:
    return double(plan.getFloor(section)) + ease / (ease + 1);
  case Focus::LeastSlack:
    return ease * (double(slack) + double(capacity) / 50);
  case Focus::FewestCandidates:
    break;
  }
  return ease;
}

} // namespace snug::planner
