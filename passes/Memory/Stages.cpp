//===- Stages.cpp - Runs of passes that a budget repeats ------------------===//

#include "snug/Passes/Stages.h"

#include "snug/Passes/Dispatch.h"
#include "snug/Passes/Memory.h"

using namespace mlir;
using namespace snug;

void snug::buildOrderingStage(OpPassManager &manager) {
  manager.addPass(createUploadRowsPass());
  manager.addPass(createOrderOpsPass());
}

void snug::buildPlanningStage(OpPassManager &manager,
                              const std::string &planner) {
  manager.addPass(createReuseInPlacePass());
  manager.addPass(createLimitDispatchesPass());
  manager.addPass(createBufferizePass());
  manager.addPass(createLowerCopiesPass());
  manager.addPass(createStreamWeightsPass());
  manager.addPass(createPlanMemoryPass({planner}));
}
