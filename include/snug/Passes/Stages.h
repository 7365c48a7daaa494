//===- Stages.h - Runs of passes that a budget repeats ----------*- C++ -*-===//
// The pipeline and the budget's trials must plan alike, or a budget would not
// hold.
//===----------------------------------------------------------------------===//

#ifndef SNUG_PASSES_STAGES_H
#define SNUG_PASSES_STAGES_H

#include "mlir/Pass/PassManager.h"

namespace snug {

/// Leaves dispatches and uploads in their final order.
void buildOrderingStage(mlir::OpPassManager &manager);

/// Takes those to entry points whose buffers are views of one arena.
void buildPlanningStage(mlir::OpPassManager &manager,
                        const std::string &planner);

} // namespace snug

#endif // SNUG_PASSES_STAGES_H
