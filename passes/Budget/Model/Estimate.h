//===- Estimate.h - The time and the bytes of a region ----------*- C++ -*-===//

#ifndef SNUG_PASSES_BUDGET_MODEL_ESTIMATE_H
#define SNUG_PASSES_BUDGET_MODEL_ESTIMATE_H

#include "StripRegion.h"

#include "llvm/ADT/BitVector.h"

namespace snug::budget {

/// In multiply-adds of a tuned kernel, from the rates of lavapipe and an H100.
struct Prices {
  explicit Prices(const Target &target);

  /// Of copies between the host and the device.
  double ofCopies(double sizeBytes, double count) const;

  double movedElement, copiedByte, dispatch;
};

/// The fewest trips that are worth a loop.
constexpr int64_t minLoopTrips = 8;
/// The most parts into which a sum is cut for the sake of its operands.
constexpr int64_t maxSumParts = 64;

/// What the arena must fit in, and what passes through it.
struct Terms {
  bool isStreamed(const Datum &datum) const {
    return datum.constant != absent && !resident[datum.constant];
  }

  int64_t limitBytes = 0;
  /// By constant.
  llvm::BitVector resident;
  unsigned lookahead = 0;
  bool allowsThinSlices = true;
};

/// How a region runs.
struct Pace {
  /// Those that the last member gains in a trip.
  int64_t rows = 0;
  bool isLoop = false;
};

struct Estimate {
  /// The time, as in `Prices`.
  double cost = 0;
  int64_t peakBytes = 0, dispatchCount = 0;
  /// By member: what its uploads and fetches must be sliced to; else 0.
  llvm::SmallVector<int64_t, 2> sliceBytes;
  /// Some of those are a small share of the limit.
  bool hasThinSlices = false;
};

/// The rows that `member` gains in a trip.
int64_t countRows(const Member &member, const Datum &result, const Pace &pace);

/// The most that the region's tensors take, without uploads and fetches.
int64_t estimateTensorBytes(const StripRegion &region, const Lives &lives,
                            const Pace &pace);

/// None if it does not fit in `roomBytes`.
std::optional<Estimate> estimate(const StripRegion &region, const Lives &lives,
                                 const Pace &pace, const Terms &terms,
                                 const Prices &prices, int64_t roomBytes);

/// Gives each constant that the region reads, with the bytes and the number of
/// its uploads if it were streamed.
void listUploads(const StripRegion &region, const Lives &lives,
                 const Pace &pace,
                 llvm::function_ref<void(int, double, double)> visit);

} // namespace snug::budget

#endif // SNUG_PASSES_BUDGET_MODEL_ESTIMATE_H
