//===- BufferLiveness.h - When a buffer's bytes matter ----------*- C++ -*-===//

#ifndef SNUG_ANALYSIS_BUFFERS_BUFFERLIVENESS_H
#define SNUG_ANALYSIS_BUFFERS_BUFFERLIVENESS_H

#include "snug/Analysis/Buffers/BufferFlow.h"
#include "snug/Analysis/Buffers/StepGraph.h"

namespace snug {

struct BufferLife {
  /// Each step that touches the buffer, and every path from one such step to
  /// another that may need what it left. Never empty.
  StepSet steps;
  /// The values through which, as the allocation runs again in a loop, the
  /// buffers that it made earlier are still needed.
  llvm::SetVector<mlir::Value> carriers;
  /// For each rival, the values through which the buffer is needed as that
  /// rival runs.
  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<mlir::Value, 1>>
      holdersAtRival;
};

/// `trace` must not escape, and starts at an op with a step of its own.
/// `rivals` are such ops too. A buffer that is returned lives to the return.
BufferLife computeLife(StepGraph &graph, const BufferTrace &trace,
                       llvm::ArrayRef<mlir::Operation *> rivals);

} // namespace snug

#endif // SNUG_ANALYSIS_BUFFERS_BUFFERLIVENESS_H
