//===- Budget.h - The pass that fits a memory budget ------------*- C++ -*-===//

#ifndef SNUG_PASSES_BUDGET_H
#define SNUG_PASSES_BUDGET_H

#include "mlir/Pass/Pass.h"
#include "snug/Dialect/Snug.h"
#include "snug/Support/ParseSize.h"

namespace snug {

/// Equal steps, as on the strips of one chain, are listed once.
struct BudgetStep {
  /// `split`, `recompute`, `stream` or `spill`.
  std::string kind;
  std::string location, description;
  int64_t count = 0;
  /// The time that all of them add, over that of the program without a budget.
  double estimatedCost = 0;
};

std::vector<BudgetStep> getBudgetSteps(mlir::ModuleOp module);

#define GEN_PASS_DECL
#include "snug/Passes/Budget.h.inc"

/// Takes a line that says what the search is at.
using SearchProgress = std::function<void(llvm::StringRef)>;

std::unique_ptr<mlir::Pass> createFitBudgetPass(FitBudgetPassOptions options,
                                                SearchProgress onProgress);

} // namespace snug

#endif // SNUG_PASSES_BUDGET_H
