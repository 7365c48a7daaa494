//===- TradeOffs.h - The ways to trade time for memory ----------*- C++ -*-===//

#ifndef SNUG_PASSES_BUDGET_TRADEOFFS_H
#define SNUG_PASSES_BUDGET_TRADEOFFS_H

#include "Forecast.h"

namespace snug {

/// For the report.
struct TakenStep {
  /// `split`, `recompute` or `stream`.
  llvm::StringRef kind;
  mlir::Location location;
  std::string description;
  /// In multiply-adds.
  double cost = 0;
};

/// Which chain to split, of those that bring a peak within the limit.
enum class Preference : uint8_t {
  Cheapest,
  /// The one that cures most steps. A short chain leaves its result whole,
  /// which may be too much for its neighbours.
  Longest,
};

/// Splits and recomputes until no step needs more than `limitBytes` of arena.
/// On failure the module is valid, but partly changed.
mlir::LogicalResult restructure(BudgetModel &model, int64_t limitBytes,
                                Preference preference,
                                std::vector<TakenStep> &taken);

/// The bytes of the constants that are not streamed.
int64_t countResidentBytes(BudgetModel &model);

/// The most that any step needs, with its uploads.
int64_t findPeakBytes(BudgetModel &model);

/// Makes streamed constants resident for as long as all resident ones and the
/// arena take at most `limitBytes`, those that save most per byte first. A
/// step's uploads count as at most `maxUploadBytes`, to which they can be cut.
void keepResident(BudgetModel &model, int64_t limitBytes,
                  int64_t maxUploadBytes);

/// None if nothing is streamed.
std::optional<TakenStep> describeStreaming(BudgetModel &model);

} // namespace snug

#endif // SNUG_PASSES_BUDGET_TRADEOFFS_H
