//===- EntryPoint.h - The steps and buffers of an entry point ---*- C++ -*-===//

#ifndef SNUG_ANALYSIS_ENTRY_ENTRYPOINT_H
#define SNUG_ANALYSIS_ENTRY_ENTRYPOINT_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "snug/Analysis/Buffers/StepRange.h"
#include "snug/Dialect/Snug.h"
#include "snug/Format/Target.h"
#include "llvm/ADT/MapVector.h"

namespace snug {

/// Whether `function` is a bufferized entry point: it has a `snug.receive`.
bool isEntryPoint(mlir::func::FuncOp function);

/// The blocks that a loop or a branch of an entry point runs; none for any
/// other op.
llvm::SmallVector<mlir::Block *, 2> getControlBodies(mlir::Operation *op);

/// The memref whose element decides a branch, or a loop without a count.
mlir::Value getPredicate(mlir::Operation *op);

/// The bytes of a root buffer that one binding covers.
struct Window {
  mlir::Value root;
  uint64_t offsetBytes = 0;
  uint64_t sizeBytes = 0;
  /// The positions of the operands that lie in it.
  llvm::SmallVector<unsigned, 2> operands;
};

/// For each binding of a dispatch on static layouts, what its operands span:
/// from the alignment below to a whole vector. Those with one root share a
/// binding, unless they lie too far apart for that.
llvm::SmallVector<Window> getWindows(DispatchOp dispatch, const Target &target);

struct EntryLiveness {
  /// The receive, the commands and the deliver, in order. A loop
  /// or a branch is here twice: before its bodies' steps, and after them.
  llvm::SmallVector<mlir::Operation *> steps;
  /// The root buffers that some step uses, except constants and state, in order
  /// of first use: allocations before planning, and views of the arena after.
  llvm::MapVector<mlir::Value, StepRange> buffers;
};

/// Reports an error if the entry point holds anything but steps, barriers,
/// exposed values, and the buffers and static views that they use.
mlir::FailureOr<EntryLiveness> computeEntryLiveness(mlir::func::FuncOp entry);

/// The arena that all of `liveness.buffers` are views of. Reports an error if
/// the entry point has not been planned.
mlir::FailureOr<mlir::Value> findArena(mlir::func::FuncOp entry,
                                       const EntryLiveness &liveness);

} // namespace snug

#endif // SNUG_ANALYSIS_ENTRY_ENTRYPOINT_H
