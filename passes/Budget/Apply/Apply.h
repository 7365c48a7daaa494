//===- Apply.h - Turn a layout into IR --------------------------*- C++ -*-===//

#ifndef SNUG_PASSES_BUDGET_APPLY_APPLY_H
#define SNUG_PASSES_BUDGET_APPLY_APPLY_H

#include "../Search/Partition.h"

namespace snug::budget {

/// For the report.
struct TakenStep {
  /// `split`, `recompute`, `stream` or `spill`.
  llvm::StringRef kind;
  mlir::Location location;
  std::string description;
  /// As in `Prices`.
  double cost = 0;
};

/// A copy of the layout's module that runs as it says. Null if a step cannot be
/// cut as foreseen, which is then forbidden.
mlir::OwningOpRef<mlir::ModuleOp> applyLayout(const Layout &layout,
                                              std::vector<TakenStep> &taken);

/// A copy of `module` that takes one item of a batch at a time, wherever all
/// steps between two fixed ones allow that. Null if there is no such place.
mlir::OwningOpRef<mlir::ModuleOp> separateBatch(ModuleGraph &module,
                                                std::vector<TakenStep> &taken);

/// How a dispatch has been cut for the sake of its inputs.
struct Slices {
  int dim = absent;
  int64_t size = 0, count = 1, sumParts = 1;
};

/// Cuts the dispatch that makes `result`, until each part brings in at most
/// `roomBytes` from the host or can bring in no less. Updates `result`.
Slices sliceInputs(mlir::Value &result, const Layout &layout,
                   int64_t roomBytes);

} // namespace snug::budget

#endif // SNUG_PASSES_BUDGET_APPLY_APPLY_H
