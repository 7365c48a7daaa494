//===- KernelContext.h - What a schedule builds a kernel with ---*- C++ -*-===//

#ifndef SNUG_LIB_SCHEDULES_KERNEL_KERNELCONTEXT_H
#define SNUG_LIB_SCHEDULES_KERNEL_KERNELCONTEXT_H

#include "ElementReader.h"

#include "snug/Schedules/ScheduleRules.h"

namespace snug {

/// For a schedule that prefers its candidates in the order that it lists them.
inline void addInOrder(llvm::SmallVectorImpl<ConfigCandidate> &candidates,
                       const Config &config) {
  if (!llvm::is_contained(
          llvm::map_range(candidates, std::mem_fn(&ConfigCandidate::config)),
          config))
    candidates.push_back({config, 1 + 0.1 * double(candidates.size())});
}

struct KernelContext {
  KernelContext(KernelOp op, mlir::gpu::GPUFuncOp function,
                const Target &target)
      : op(op), body(op.getBody().front()),
        results(body.getTerminator()->getOperands()), builder(function, target),
        buffers(builder, function, op), reader(builder, buffers) {}

  /// Computes and stores the element at `index` of the result at `position`.
  void storeResult(unsigned position, const Index &index) {
    buffers.store(body.getNumArguments() + position, index,
                  reader.read(results[position], index));
  }

  KernelOp op;
  mlir::Block &body;
  mlir::ValueRange results;
  KernelBuilder builder;
  KernelBuffers buffers;
  ElementReader reader;
};

} // namespace snug

#endif // SNUG_LIB_SCHEDULES_KERNEL_KERNELCONTEXT_H
