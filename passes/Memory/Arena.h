//===- Arena.h - What all planning of arenas shares -------------*- C++ -*-===//

#ifndef SNUG_PASSES_MEMORY_ARENA_H
#define SNUG_PASSES_MEMORY_ARENA_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "snug/Planner/Planner.h"

namespace snug {

struct ArenaOptions {
  planner::Options planner;
  /// The least alignment of every buffer.
  uint64_t alignmentBytes = 1;
  bool explain = false;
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

/// Whether `alloc` looks like the arena of an earlier run.
bool isArena(mlir::memref::AllocOp alloc);

/// Allocates an arena at the start of `function`.
mlir::memref::AllocOp createArena(mlir::func::FuncOp function,
                                  uint64_t sizeBytes, uint64_t alignmentBytes,
                                  mlir::Attribute memorySpace = {});

mlir::Value createView(mlir::OpBuilder &builder, mlir::Location location,
                       mlir::MemRefType type, mlir::Value arena,
                       uint64_t offsetBytes);

} // namespace snug

#endif // SNUG_PASSES_MEMORY_ARENA_H
