//===- BudgetReport.h - Tell the user what a budget took --------*- C++ -*-===//

#ifndef SNUG_PASSES_BUDGET_BUDGETREPORT_H
#define SNUG_PASSES_BUDGET_BUDGETREPORT_H

#include "TradeOffs.h"

namespace snug {

/// Reports the least size, and what takes it in the planned module `smallest`.
void refuseBudget(mlir::ModuleOp smallest, int64_t leastBytes,
                  uint64_t budgetBytes);

/// The attribute that `getBudgetSteps` reads.
mlir::ArrayAttr describeSteps(mlir::MLIRContext *context,
                              llvm::ArrayRef<TakenStep> steps,
                              double unchangedCost);

} // namespace snug

#endif // SNUG_PASSES_BUDGET_BUDGETREPORT_H
