//===- Pipeline.cpp - All stages, in order --------------------------------===//

#include "snug/Passes/Passes.h"
#include "snug/Passes/Stages.h"
#include "snug/Passes/Tuning.h"

using namespace mlir;

void snug::buildInputStage(OpPassManager &manager,
                           const PipelineOptions &options) {
  manager.addPass(
      createSpecializeShapesPass({llvm::to_vector(options.shapes)}));
  manager.addPass(
      createImportPass({.target = options.target,
                        .until = options.until,
                        .bounds = llvm::to_vector(options.bounds)}));
  manager.addPass(createBindWeightsPass(
      {llvm::to_vector(options.weights), llvm::to_vector(options.freeze)}));
  manager.addPass(createLegalizeTypesPass());
}

void snug::buildPipelineToKernels(OpPassManager &manager,
                                  const PipelineOptions &options) {
  buildInputStage(manager, options);

  manager.addPass(createFreezeStatePass({llvm::to_vector(options.freeze)}));
  if (!options.compressState.empty())
    manager.addPass(createCompressStatePass({options.compressState}));
  manager.addPass(createHoistConstantsPass());
  if (!options.compressWeights.empty()) {
    // Work on a weight would otherwise follow its widening into the kernels.
    manager.addPass(createPostponeConstantsPass());
    manager.addPass(createCompressWeightsPass({options.compressWeights}));
  }
  manager.addPass(createPostponeConstantsPass());
  manager.addPass(createPackCodesPass());
  manager.addPass(createSplitConstantsPass());

  manager.addPass(createFormDispatchesPass());
  manager.addPass(createChooseLayoutsPass());
  // A budget cuts strips first, which may leave nothing to split.
  if (options.memoryBudget.empty()) {
    manager.addPass(createSplitDispatchesPass());
    buildOrderingStage(manager);
  }
  manager.addPass(createFitBudgetPass(
      {options.memoryBudget, options.lookahead, options.planner, options.spill},
      options.onSearch));
  buildPlanningStage(manager, options.planner);
  manager.addPass(createInsertBarriersPass());
  manager.addPass(createVerifyPlanPass());

  manager.addPass(createOutlineKernelsPass());
}

void snug::buildPipeline(OpPassManager &manager,
                         const PipelineOptions &options) {
  buildPipelineToKernels(manager, options);
  manager.addPass(createConfigureKernelsPass({options.tuning}));
  manager.addPass(createLowerToSPIRVPass());
}
