//===- Passes.h - The passes of all stages ----------------------*- C++ -*-===//

#ifndef SNUG_PASSES_PASSES_H
#define SNUG_PASSES_PASSES_H

#include "mlir/Pass/PassManager.h"
#include "snug/Passes/Budget.h"
#include "snug/Passes/Constants.h"
#include "snug/Passes/Dispatch.h"
#include "snug/Passes/Input.h"
#include "snug/Passes/Memory.h"
#include "snug/Passes/SPIRV.h"

namespace snug {

struct PipelineOptions : mlir::PassPipelineOptions<PipelineOptions> {
  Option<std::string> target{*this, "target",
                             llvm::cl::desc("A preset or a target file")};
  Option<std::string> planner{*this, "planner",
                              llvm::cl::desc("How to pack the arena"),
                              llvm::cl::init("best")};
  ListOption<std::string> shapes{
      *this, "shapes",
      llvm::cl::desc("FUNCTION:SHAPE,... for each static entry point to make")};
  ListOption<std::string> weights{*this, "weights",
                                  llvm::cl::desc("Safetensors files")};
  ListOption<std::string> freeze{
      *this, "freeze", llvm::cl::desc("States to turn into constants, or all")};
  Option<std::string> compressWeights{
      *this, "compress-weights",
      llvm::cl::desc("Store large weights as f16, or int2 to int8")};
  Option<std::string> memoryBudget{
      *this, "memory-budget",
      llvm::cl::desc("The most device memory, such as 20MiB, or min")};
  Option<int> lookahead{*this, "lookahead",
                        llvm::cl::desc("Kernels between an upload and its use"),
                        llvm::cl::init(-1)};
  Option<std::string> until{
      *this, "until", llvm::cl::desc("The exposed value at which runs end")};
  ListOption<std::string> bounds{
      *this, "bounds",
      llvm::cl::desc("NAME=MOST or NAME=LEAST..MOST for each varying size")};
  Option<std::string> compressState{
      *this, "compress-state",
      llvm::cl::desc("Hold large state as f16 or int8")};
  Option<bool> spill{
      *this, "spill",
      llvm::cl::desc("Let a budget keep intermediates outside the device")};
  SearchProgress onSearch;
  Option<std::string> tuning{*this, "tuning",
                             llvm::cl::desc("A file of tuned configurations")};
};

/// Adds the passes that leave static ops in the types of the device.
void buildInputStage(mlir::OpPassManager &manager,
                     const PipelineOptions &options);

/// Adds every pass, in order, to a pass manager on a module.
void buildPipeline(mlir::OpPassManager &manager,
                   const PipelineOptions &options);

/// Registers the passes and `snug-pipeline`. Later calls do nothing.
void registerPasses();

/// Adds the snug dialect and its interface models.
void registerDialect(mlir::DialectRegistry &registry);

} // namespace snug

#endif // SNUG_PASSES_PASSES_H
