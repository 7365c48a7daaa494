//===- Trips.h - The exact rows of each trip of a region --------*- C++ -*-===//

#ifndef SNUG_PASSES_BUDGET_APPLY_TRIPS_H
#define SNUG_PASSES_BUDGET_APPLY_TRIPS_H

#include "../Search/Partition.h"

namespace snug::budget {

/// What one member does in one trip. It holds rows [heldFrom, begin) from
/// earlier trips, computes [begin, end), and then keeps [keptFrom, end).
struct Piece {
  int64_t heldFrom = 0, begin = 0, end = 0, keptFrom = 0;
  StripNeeds needs;
};

/// By member.
using Trip = std::vector<Piece>;

/// Fails if a member cannot compute one of its pieces, and then forbids that
/// cut.
mlir::FailureOr<std::vector<Trip>> planTrips(const PacedRegion &paced,
                                             StepGraph &graph);

/// How many of the first `trips` differ only by offsets that grow evenly.
size_t countEqualTrips(llvm::ArrayRef<Trip> trips, const StripRegion &region);

} // namespace snug::budget

#endif // SNUG_PASSES_BUDGET_APPLY_TRIPS_H
