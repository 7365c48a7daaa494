//===- EntryPlan.h - A planned entry point, as plain data -------*- C++ -*-===//

#ifndef SNUG_ANALYSIS_ENTRYPLAN_H
#define SNUG_ANALYSIS_ENTRYPLAN_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <string>
#include <vector>

namespace snug {

struct PlannedBuffer {
  /// Unique among the names and aliases of the entry point.
  std::string name;
  std::string location;
  /// Live during steps [lower, upper).
  uint32_t lower = 0;
  uint32_t upper = 0;
  /// Rounded up to the target's alignment.
  uint64_t sizeBytes = 0;
  uint64_t offsetBytes = 0;
  /// The other tensors that live in the buffer: by overwriting it, as parts of
  /// a concatenation, or as results that view it.
  std::vector<std::string> aliases;
};

struct EntryPlan {
  std::string name;
  uint64_t arenaBytes = 0;
  /// The most bytes live at once.
  uint64_t lowerBoundBytes = 0;
  /// The sum of the buffers' sizes.
  uint64_t noReuseBytes = 0;
  /// No smaller arena exists for these buffers.
  bool optimal = false;
  /// Without uploads.
  uint32_t dispatchCount = 0;
  /// In order of first use.
  std::vector<PlannedBuffer> buffers;
};

/// Reports an error unless `snug-plan-memory` has planned `entry`.
mlir::FailureOr<EntryPlan> readEntryPlan(mlir::func::FuncOp entry);

/// Where the first element of `memref` lies. It must be a `memref.view` of the
/// arena, or a static view of that, in an entry point that has been planned.
uint64_t getArenaOffsetBytes(mlir::Value memref);

/// `file:line:col` of the first such place in `location`, else `unknown`.
std::string formatLocation(mlir::Location location);

/// The same without the file's folders, so that a `.snug` file does not depend
/// on where its model lay.
std::string formatPortableLocation(mlir::Location location);

} // namespace snug

#endif // SNUG_ANALYSIS_ENTRYPLAN_H
