//===- Arena.h - The parts of snug-plan-memory ------------------*- C++ -*-===//

#ifndef SNUG_PASSES_MEMORY_ARENA_H
#define SNUG_PASSES_MEMORY_ARENA_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "snug/Analysis/BufferLiveness.h"
#include "snug/Planner/Planner.h"

namespace snug {

struct ArenaOptions {
  planner::Options planner;
  /// The least alignment of every buffer.
  uint64_t alignmentBytes = 1;
  bool explain = false;
};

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

/// Reports an error at `function` if there is no plan below 2^63 bytes.
mlir::FailureOr<planner::Plan>
runPlanner(mlir::Operation *function,
           const std::vector<planner::Buffer> &buffers,
           const planner::Options &options);

/// Starts the remark of the `explain` option.
mlir::InFlightDiagnostic explainArena(mlir::Location location,
                                      const planner::Plan &plan,
                                      uint64_t noReuseBytes);

mlir::LogicalResult planEntryPoint(mlir::func::FuncOp entry,
                                   const ArenaOptions &options);

mlir::LogicalResult planFunction(mlir::func::FuncOp function, BufferFlow &flow,
                                 const ArenaOptions &options);

/// Fills in all but the lives and offsets. Every other allocation gets a remark
/// that says why it stays; one that is too large to address is an error.
mlir::FailureOr<std::vector<MovableBuffer>>
findMovableBuffers(mlir::func::FuncOp function, BufferFlow &flow);

mlir::InFlightDiagnostic explainUnplanned(mlir::memref::AllocOp alloc,
                                          const llvm::Twine &reason);

/// Whether `alloc` looks like the arena of an earlier run.
bool isArena(mlir::memref::AllocOp alloc);

/// Allocates an arena at the start of `function`.
mlir::memref::AllocOp createArena(mlir::func::FuncOp function,
                                  uint64_t sizeBytes, uint64_t alignmentBytes,
                                  mlir::Attribute memorySpace = {});

mlir::Value createView(mlir::OpBuilder &builder, mlir::Location location,
                       mlir::MemRefType type, mlir::Value arena,
                       uint64_t offsetBytes);

/// Replaces `buffers` by views of `arena`, and their deallocations by its own.
void moveIntoArena(llvm::MutableArrayRef<MovableBuffer> buffers,
                   mlir::memref::AllocOp arena);

} // namespace snug

#endif // SNUG_PASSES_MEMORY_ARENA_H
