//===- BudgetReport.h - Tell the user what a budget took --------*- C++ -*-===//

#ifndef SNUG_PASSES_BUDGET_BUDGETREPORT_H
#define SNUG_PASSES_BUDGET_BUDGETREPORT_H

#include "Apply/Apply.h"

namespace snug {

/// Reports the least size, and what takes it in the planned module `smallest`.
/// `spillingGainBytes` is about what --spill would save of that.
void refuseBudget(mlir::ModuleOp smallest, int64_t leastBytes,
                  uint64_t budgetBytes, int64_t spillingGainBytes);

/// The attribute that `getBudgetSteps` reads.
mlir::ArrayAttr describeSteps(mlir::MLIRContext *context,
                              llvm::ArrayRef<budget::TakenStep> steps,
                              double unchangedCost);

} // namespace snug

#endif // SNUG_PASSES_BUDGET_BUDGETREPORT_H
