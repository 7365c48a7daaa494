//===- PlanFunction.h - Plan any bufferized function ------------*- C++ -*-===//

#ifndef SNUG_PASSES_MEMORY_FUNCTIONS_PLANFUNCTION_H
#define SNUG_PASSES_MEMORY_FUNCTIONS_PLANFUNCTION_H

#include "../Arena.h"

#include "snug/Analysis/Buffers/BufferLiveness.h"

namespace snug {

/// An allocation, outside an entry point, that can become a view of an arena.
struct MovableBuffer {
  mlir::memref::AllocOp alloc;
  BufferTrace trace;
  /// From the start of the allocation to its last element; at least 1.
  int64_t spanElements = 1;
  uint64_t sizeBytes = 0;
  uint64_t alignmentBytes = 1;
  BufferLife life;
  /// One place more than the buffer has carriers, so that one is always free.
  llvm::SmallVector<uint64_t, 1> offsetsBytes;
};

mlir::LogicalResult planFunction(mlir::func::FuncOp function, BufferFlow &flow,
                                 const ArenaOptions &options);

/// Fills in all but the lives and offsets. Every other allocation gets a remark
/// that says why it stays; one that is too large to address is an error.
mlir::FailureOr<std::vector<MovableBuffer>>
findMovableBuffers(mlir::func::FuncOp function, BufferFlow &flow);

mlir::InFlightDiagnostic explainUnplanned(mlir::memref::AllocOp alloc,
                                          const llvm::Twine &reason);

/// Replaces `buffers` by views of `arena`, and their deallocations by its own.
void moveIntoArena(llvm::MutableArrayRef<MovableBuffer> buffers,
                   mlir::memref::AllocOp arena);

} // namespace snug

#endif // SNUG_PASSES_MEMORY_FUNCTIONS_PLANFUNCTION_H
