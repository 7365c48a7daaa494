//===- HiddenReads.h - Spare One-Shot Bufferize many readers ----*- C++ -*-===//

#ifndef SNUG_PASSES_MEMORY_ENTRYPOINTS_HIDDENREADS_H
#define SNUG_PASSES_MEMORY_ENTRYPOINTS_HIDDENREADS_H

#include "mlir/IR/Block.h"

namespace snug {

/// The last op that reads `use` or a view of it, or null if any may do more.
mlir::Operation *findLastPlainRead(mlir::OpOperand &use);

/// While it exists, one op stands for most readers of each much-read tensor.
class HiddenReads {
public:
  explicit HiddenReads(mlir::Block &block);
  HiddenReads(const HiddenReads &) = delete;
  HiddenReads &operator=(const HiddenReads &) = delete;
  ~HiddenReads();

private:
  void hide(mlir::Value tensor);

  /// Each stand-in for an operand, and the op that reads the real tensor.
  llvm::SmallVector<std::pair<mlir::Operation *, mlir::Operation *>> hidden;
  llvm::SmallVector<mlir::Operation *> readers;
};

} // namespace snug

#endif // SNUG_PASSES_MEMORY_ENTRYPOINTS_HIDDENREADS_H
