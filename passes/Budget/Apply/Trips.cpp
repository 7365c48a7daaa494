//===- Trips.cpp - The exact rows of each trip of a region ----------------===//
// Each member keeps its pace, and goes further where a reader needs that. The
// first trips only fill the halos of the early members, so no piece is much
// larger than a steady one.
//===----------------------------------------------------------------------===//

#include "Trips.h"

using namespace mlir;
using namespace snug;
using namespace snug::budget;

/// Calls `visit` with each source that is cut, and the rows that `needs` reads.
static void visitReads(const StripRegion &region, const Member &member,
                       const StripNeeds &needs,
                       function_ref<void(int, int64_t, int64_t)> visit) {
  for (const auto &[input, box] : needs.windows) {
    int source = member.sources[input];
    if (source == absent || region.members[source].isWhole())
      continue;
    int dim = region.members[source].dim;
    visit(source, box.offsets[dim], box.offsets[dim] + box.sizes[dim]);
  }
}

namespace {
class TripPlanner {
public:
  TripPlanner(const PacedRegion &paced, StepGraph &graph)
      : region(paced.region), members(region.members), pace(paced.pace),
        graph(graph) {}

  FailureOr<std::vector<Trip>> run() {
    if (failed(findWanted()))
      return failure();
    Trip previous(members.size());
    int64_t number = 0;
    for (auto [member, all, piece] :
         llvm::zip_equal(members, wanted, previous)) {
      piece.end = all.begin;
      while (!member.isWhole() && findPacedEnd(member, number - 1) > all.begin)
        --number;
    }
    std::vector<Trip> trips;
    for (; !llvm::equal(
             previous, wanted,
             [](const Piece &a, const Piece &b) { return a.end == b.end; });
         ++number) {
      FailureOr<Trip> trip = plan(previous, number);
      if (failed(trip))
        return failure();
      if (llvm::any_of(*trip,
                       [](Piece &piece) { return piece.begin < piece.end; }))
        previous = trips.emplace_back(std::move(*trip));
    }
    findKept(trips);
    return trips;
  }

private:
  int64_t findPacedEnd(const Member &member, int64_t trip) const {
    return std::llround(
               std::ceil(member.rate * double(pace.rows * (trip + 1)) - 1e-6)) +
           member.lead;
  }

  LogicalResult findNeeds(const Member &member, Piece &piece) {
    if (piece.begin == piece.end)
      return success();
    Step &step = graph.steps[member.step];
    std::optional<StripNeeds> needs = step.findNeeds(
        graph.getResult(member.step)
            .whole.withRange(member.dim, piece.begin, piece.end - piece.begin));
    if (needs)
      piece.needs = std::move(*needs);
    else
      step.forbid(member.dim);
    return success(needs.has_value());
  }

  /// The rows of each member that anything reads.
  LogicalResult findWanted() {
    wanted.assign(members.size(), {.begin = INT64_MAX});
    for (auto [member, all] : llvm::reverse(llvm::zip_equal(members, wanted))) {
      if (!member.isWhole() && member.isResult)
        all = {.end = graph.getResult(member.step).whole.sizes[member.dim]};
      all.begin = std::min(all.begin, all.end);
      if (failed(findNeeds(member, all)))
        return failure();
      visitReads(region, member, all.needs,
                 [&](int source, int64_t begin, int64_t end) {
                   wanted[source].begin = std::min(wanted[source].begin, begin);
                   wanted[source].end = std::max(wanted[source].end, end);
                 });
    }
    return success();
  }

  FailureOr<Trip> plan(const Trip &previous, int64_t number) {
    Trip trip(members.size());
    for (size_t position : llvm::reverse(llvm::seq(members.size()))) {
      const Member &member = members[position];
      Piece &piece = trip[position];
      if (member.isWhole())
        continue;
      piece.begin = previous[position].end;
      piece.end = std::max(
          {piece.begin, piece.end,
           std::min(findPacedEnd(member, number), wanted[position].end)});
      if (failed(findNeeds(member, piece)))
        return failure();
      bool isWanted = true;
      visitReads(region, member, piece.needs,
                 [&](int source, int64_t begin, int64_t end) {
                   trip[source].end = std::max(trip[source].end, end);
                   isWanted &= wanted[source].begin <= begin &&
                               end <= wanted[source].end;
                 });
      // Bounds are not exact, so a part's might pass those of the whole.
      if (!isWanted) {
        graph.steps[member.step].forbid(member.dim);
        return failure();
      }
    }
    return trip;
  }

  void findKept(MutableArrayRef<Trip> trips) const {
    std::vector<int64_t> laterFrom(members.size(), INT64_MAX);
    for (Trip &trip : llvm::reverse(trips)) {
      for (auto [piece, first] : llvm::zip_equal(trip, laterFrom))
        piece.keptFrom = std::min(first, piece.end);
      for (auto [member, piece] : llvm::zip_equal(members, trip))
        visitReads(region, member, piece.needs,
                   [&](int source, int64_t begin, int64_t) {
                     laterFrom[source] = std::min(laterFrom[source], begin);
                   });
      for (auto [piece, first] : llvm::zip_equal(trip, laterFrom))
        piece.heldFrom = std::min(first, piece.begin);
    }
  }

  const StripRegion &region;
  ArrayRef<Member> members;
  Pace pace;
  StepGraph &graph;
  /// By member, as if there were one trip.
  Trip wanted;
};

/// What must be equal in the trips of a loop, and what must grow evenly.
struct Outline {
  Outline(const Trip &trip, const StripRegion &region) {
    for (auto [member, piece] : llvm::zip_equal(region.members, trip)) {
      llvm::append_values(fixed, piece.begin - piece.heldFrom,
                          piece.end - piece.begin, piece.end - piece.keptFrom,
                          std::ssize(piece.needs.form),
                          std::ssize(piece.needs.windows));
      llvm::append_range(fixed, piece.needs.form);
      llvm::append_range(moving, piece.needs.shifts);
      moving.push_back(piece.begin);
      for (auto [input, box] : piece.needs.windows) {
        fixed.push_back(input);
        llvm::append_range(fixed, box.sizes);
        int source = member.sources[input];
        bool isCut = source != absent && !region.members[source].isWhole();
        if (isCut)
          box.offsets[region.members[source].dim] -= trip[source].heldFrom;
        llvm::append_range(isCut ? fixed : moving, box.offsets);
      }
    }
  }

  SmallVector<int64_t> fixed, moving;
};
} // namespace

FailureOr<std::vector<Trip>> budget::planTrips(const PacedRegion &paced,
                                               StepGraph &graph) {
  if (paced.region.members.back().isWhole())
    return std::vector<Trip>();
  return TripPlanner(paced, graph).run();
}

size_t budget::countEqualTrips(ArrayRef<Trip> trips,
                               const StripRegion &region) {
  if (trips.size() < 2)
    return trips.size();
  Outline first(trips[0], region), second(trips[1], region);
  size_t count = 1;
  for (; count < trips.size(); ++count) {
    Outline next(trips[count], region);
    if (next.fixed != first.fixed ||
        !llvm::all_of(llvm::seq(first.moving.size()), [&](size_t item) {
          return next.moving[item] - first.moving[item] ==
                 (second.moving[item] - first.moving[item]) * int64_t(count);
        }))
      break;
  }
  return count;
}
