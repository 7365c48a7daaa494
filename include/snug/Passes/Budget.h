//===- Budget.h - The pass that fits a memory budget ------------*- C++ -*-===//

#ifndef SNUG_PASSES_BUDGET_H
#define SNUG_PASSES_BUDGET_H

#include "mlir/Pass/Pass.h"
#include "snug/Dialect/Snug.h"

namespace snug {

/// Equal steps, as on the strips of one chain, are listed once.
struct BudgetStep {
  /// `split`, `recompute` or `stream`.
  std::string kind;
  std::string location, description;
  int64_t count = 0;
  /// The time that all of them add, over that of the program without a budget.
  double estimatedCost = 0;
};

std::vector<BudgetStep> getBudgetSteps(mlir::ModuleOp module);

/// Bytes, or a number with a unit, as in `20MiB` or `1.5 GB`.
std::optional<uint64_t> parseSize(llvm::StringRef text);

#define GEN_PASS_DECL
#include "snug/Passes/Budget.h.inc"

} // namespace snug

#endif // SNUG_PASSES_BUDGET_H
