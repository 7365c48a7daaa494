//===- StripRegion.h - Steps that run strip by strip together ---*- C++ -*-===//
// In each trip every member computes its next rows, as far ahead as its readers
// need. The rows that they will read again are kept, so nothing is computed
// twice, however deep the region is.
//===----------------------------------------------------------------------===//

#ifndef SNUG_PASSES_BUDGET_MODEL_STRIPREGION_H
#define SNUG_PASSES_BUDGET_MODEL_STRIPREGION_H

#include "Storage.h"

namespace snug::budget {

struct Member {
  bool isWhole() const { return dim == absent; }

  int step = absent;
  /// The dimension of its result whose positions are its rows. Without one it
  /// runs whole, before the first trip.
  int dim = absent;
  /// When the last member has `n` rows, this one has `n * rate + lead`.
  double rate = 1;
  int64_t lead = 0;
  /// Of those, the rows that a later trip still reads.
  int64_t keptRows = 0;
  /// A later region reads it.
  bool isResult = false;
  /// The last member that reads it, or `absent`.
  int lastReader = absent;
  /// For each input, the member that makes it, or `absent`.
  llvm::SmallVector<int, 4> sources;
};

/// Consecutive steps, with the recomputed ones that they need.
struct StripRegion {
  int first = absent, last = absent;
  /// Each after its sources, and the whole ones before the others.
  std::vector<Member> members;
  /// As `Lives::countHeldBytes`.
  int64_t heldBytes = 0;
  /// A trip of a multiple of these rows gives every member whole rows.
  int64_t unitRows = 1;
  /// Nothing is known that would keep its trips from being a loop.
  bool mayLoop = true;
};

/// The region whose last step is cut along `dim`; with `absent`, nothing is
/// cut. None if it cannot run so, or is too long.
std::optional<StripRegion> formRegion(const ModuleGraph &module,
                                      const Lives &lives, int first, int last,
                                      int dim);

} // namespace snug::budget

#endif // SNUG_PASSES_BUDGET_MODEL_STRIPREGION_H
