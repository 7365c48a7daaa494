//===- Tuning.h - Where a tuner meets the pipeline --------------*- C++ -*-===//

#ifndef SNUG_PASSES_TUNING_H
#define SNUG_PASSES_TUNING_H

#include "mlir/Pass/PassManager.h"
#include "snug/Dialect/Snug.h"
#include "snug/Tuning/TuningFile.h"

namespace snug {

struct KernelUse {
  KernelOp kernel;
  /// Its first.
  DispatchOp dispatch;
  /// Of each entry point's work, summed. A step of decoding thus counts as much
  /// as a prefill.
  double share = 0;
};

/// The kernels that are dispatched, the heaviest first.
llvm::SmallVector<KernelUse> weighKernels(mlir::ModuleOp module);

struct PipelineOptions;

/// All of the pipeline but configuring the kernels, and lowering them.
void buildPipelineToKernels(mlir::OpPassManager &manager,
                            const PipelineOptions &options);

/// A hash of what the kernel computes and of how its operands lie. It is the
/// same in any program and any process.
std::string getKernelKey(KernelOp kernel);

ConfigAttr convertFields(mlir::MLIRContext *context,
                         const tuning::Fields &fields);

/// Configures each kernel that has no configuration: as `tuning` says, if the
/// kernel can obey that, and else by its schedule. Gives how many obeyed.
mlir::FailureOr<size_t> configureKernels(mlir::ModuleOp module,
                                         const tuning::Tuning &tuning,
                                         llvm::StringRef tuningPath);

} // namespace snug

#endif // SNUG_PASSES_TUNING_H
