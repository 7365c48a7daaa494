//===- Passes.h - The passes of all stages ----------------------*- C++ -*-===//

#ifndef SNUG_PASSES_PASSES_H
#define SNUG_PASSES_PASSES_H

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "snug/Dialect/Snug.h"

namespace snug {

#define GEN_PASS_DECL
#include "snug/Passes/Input.h.inc"
#define GEN_PASS_DECL
#include "snug/Passes/Constants.h.inc"
#define GEN_PASS_DECL
#include "snug/Passes/Dispatch.h.inc"
#define GEN_PASS_DECL
#include "snug/Passes/Memory.h.inc"
#define GEN_PASS_DECL
#include "snug/Passes/SPIRV.h.inc"

struct PipelineOptions : mlir::PassPipelineOptions<PipelineOptions> {
  Option<std::string> target{
      *this, "target", llvm::cl::desc("gpu, minimal, cpu or a target file")};
  Option<std::string> planner{*this, "planner",
                              llvm::cl::desc("How to pack the arena"),
                              llvm::cl::init("best")};
};

/// Adds every pass, in order, to a pass manager on a module.
void buildPipeline(mlir::OpPassManager &manager,
                   const PipelineOptions &options);

/// Registers the passes and `snug-pipeline`. Later calls do nothing.
void registerPasses();

/// Adds the snug dialect and its interface models.
void registerDialect(mlir::DialectRegistry &registry);

/// What to do about an op of torch-mlir's `tm_tensor` dialect. The parser meets
/// these before `snug-import` does, unless they are in the generic form.
std::string getTmTensorAdvice(llvm::StringRef opName);

} // namespace snug

#endif // SNUG_PASSES_PASSES_H
