//===- Arena.h - What all planning of arenas shares -------------*- C++ -*-===//

#ifndef SNUG_PASSES_MEMORY_ARENA_H
#define SNUG_PASSES_MEMORY_ARENA_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "snug/Planner/Holes.h"

namespace snug {

enum class Storage : uint8_t { Heap, Global, Argument };

struct ArenaOptions {
  planner::Options planner;
  /// The least alignment of every buffer.
  uint64_t alignmentBytes = 1;
  bool explain = false;
  /// For a report.
  bool keepsPlans = false;
  bool spansModule = false;
  Storage storage = Storage::Heap;
  bool strict = false;

  /// Each function allocates its own arena.
  bool isLocal() const { return !spansModule && storage == Storage::Heap; }
  /// Nothing says that the user wants to be rid of the heap.
  bool mayKeepHeap() const { return isLocal() && !strict; }
  /// Whether a worst case of this size is better left to the heap, which would
  /// take only what each run needs.
  bool isWasteful(uint64_t sizeBytes) const {
    return mayKeepHeap() && sizeBytes > (256 << 20);
  }
};

/// Reports an error at `owner` unless `plan` is one below 2^63 bytes.
mlir::FailureOr<planner::Plan> checkPlan(mlir::Operation *owner,
                                         Result<planner::Plan> plan);

/// Starts the remark of the `explain` option.
mlir::InFlightDiagnostic explainArena(mlir::Location location,
                                      const planner::Plan &plan,
                                      uint64_t noReuseBytes);

mlir::LogicalResult planEntryPoint(mlir::func::FuncOp entry,
                                   const ArenaOptions &options);

/// Whether `alloc` looks like the arena of an earlier run.
bool isArena(mlir::Operation *alloc);

/// Allocates an arena at the start of `function`.
mlir::memref::AllocOp createArena(mlir::func::FuncOp function,
                                  uint64_t sizeBytes, uint64_t alignmentBytes,
                                  mlir::Attribute memorySpace = {});

mlir::Value createView(mlir::OpBuilder &builder, mlir::Location location,
                       mlir::MemRefType type, mlir::Value arena,
                       uint64_t offsetBytes, mlir::ValueRange sizes = {});

} // namespace snug

#endif // SNUG_PASSES_MEMORY_ARENA_H
