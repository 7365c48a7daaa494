//===- PartialPlan.h - Items stacked from the bottom up ---------*- C++ -*-===//
// Any plan can be let fall until each item rests on another or on the ground,
// so it is enough to build plans bottom up, on a floor that only rises. A move
// changes the floor in a valley, and is refused as soon as some basin can no
// longer be filled well enough for the rest to fit above it. Moves are undone
// last first. Memory is O(n) plus the sections that the moves have covered.
//===----------------------------------------------------------------------===//

#ifndef SNUG_LIB_PLANNER_SEARCH_PARTIALPLAN_H
#define SNUG_LIB_PLANNER_SEARCH_PARTIALPLAN_H

#include "../Problem.h"

namespace snug::planner {

/// The sections [first, end).
struct Stretch {
  uint32_t first = 0;
  uint32_t end = 0;

  bool meets(const Stretch &other) const {
    return first < other.end && other.first < end;
  }
  void include(const Stretch &other) {
    first = std::min(first, other.first);
    end = std::max(end, other.end);
  }
};

/// Twice an offset, plus one if no item may start at that offset any more.
using Level = uint64_t;

class PartialPlan {
public:
  /// Keeps levels, and sums of a few sizes, within 64 bits.
  static constexpr uint64_t maxCapacity = uint64_t(1) << 60;

  /// Why a move was refused.
  struct Conflict {
    /// No move outside these sections could have prevented it.
    Stretch cause;
    /// The section that would overflow, if that is the reason.
    std::optional<uint32_t> overfull;
  };

  /// `capacity` is at least the peak load. Of two items with one life that lie
  /// directly on each other, the one of lower rank must be below. `steps`
  /// counts the sections and items visited.
  PartialPlan(const Problem &problem, uint64_t capacity,
              const std::vector<uint32_t> &ranks, uint64_t &steps);

  bool isComplete() const { return waitingCount == 0; }
  const std::vector<uint64_t> &getOffsets() const { return offsets; }
  Level getFloor(uint32_t section) const { return floors[section]; }

  /// What may still be left empty in `section`.
  uint64_t getSlack(uint32_t section) const {
    return capacity - floors[section] / 2 - waitingLoads[section];
  }

  /// The floors on either side; unreachable where no waiting item crosses.
  Level getLeftWall(uint32_t first) const {
    return crossings[first] ? floors[first - 1] : unreachable;
  }
  Level getRightWall(uint32_t end) const {
    return crossings[end] ? floors[end] : unreachable;
  }

  /// Grows `stretch` over the neighbours that have the same floor.
  Stretch extendFlat(Stretch stretch) const;

  /// Whether a maximal flat stretch has waiting items and no lower neighbour.
  bool isValley(Stretch flat) const {
    return waitingLoads[flat.first] != 0 &&
           getLeftWall(flat.first) > floors[flat.first] &&
           getRightWall(flat.end) > floors[flat.first];
  }

  /// `stretch` with the section on each side.
  Stretch addWalls(Stretch stretch) const {
    return {stretch.first - (stretch.first > 0),
            stretch.end + (stretch.end < floors.size())};
  }

  /// Appends the items that may be placed on the floor of `valley`.
  void findCandidates(Stretch valley, std::vector<uint32_t> &candidates) const;

  /// Whether a candidate can go first at no loss, because it lives as long as
  /// all the items that it could affect.
  bool isFoundation(uint32_t item) const {
    return mayReorder && !crossings[items[item].first] &&
           !crossings[items[item].end];
  }

  // The moves. One that is refused must still be undone.

  std::optional<Conflict> place(uint32_t index);
  /// Rules out that any item starts on the floor of `section`.
  std::optional<Conflict> block(uint32_t section);
  /// Gives up the space in `valley` up to its lower wall.
  std::optional<Conflict> abandon(Stretch valley);

  Stretch getLastChange() const { return moves.back().stretch; }
  void undo();

private:
  static constexpr Level unreachable = 4 * maxCapacity;
  // What a floor is made of, other than an item.
  static constexpr uint32_t ground = ~0U, hole = ~1U;

  struct Move {
    Stretch stretch;
    Level oldFloor;
    std::optional<uint32_t> item;
  };

  void raise(Stretch stretch, Level level, uint32_t support,
             std::optional<uint32_t> item);
  bool isRedundant(uint32_t index) const;
  std::optional<Conflict> checkHeadroom(Stretch stretch) const;
  std::optional<Conflict> checkBasin(Stretch basin, Level rim) const;
  std::optional<Conflict> checkBasinsBefore(uint32_t end, Level rim);
  std::optional<Conflict> checkBasinsAfter(uint32_t first, Level rim);

  const std::vector<Item> &items;
  const std::vector<uint32_t> &ranks;
  uint64_t capacity;
  uint64_t &steps;
  /// Items can trade places without regard to alignment.
  bool mayReorder;

  /// Where each section's run begins in `items`, and in `itemsByEnd`.
  std::vector<uint32_t> startingAt, endingAt;
  /// By end, then from the latest start back.
  std::vector<uint32_t> itemsByEnd;

  std::vector<Level> floors;
  std::vector<uint32_t> supports;
  std::vector<uint64_t> waitingLoads;
  /// The waiting items that live both in a section and in the one before.
  std::vector<uint32_t> crossings;
  std::vector<uint8_t> isWaiting;
  std::vector<uint64_t> offsets;
  size_t waitingCount;

  std::vector<Move> moves;
  std::vector<uint32_t> oldSupports;
  /// The load of the waiting items inside a basin, as differences.
  std::vector<uint64_t> insideChanges;
};

} // namespace snug::planner

#endif // SNUG_LIB_PLANNER_SEARCH_PARTIALPLAN_H
