//===- Verify.h - The parts of snug-verify-plan -----------------*- C++ -*-===//
// The verifier derives everything from the IR. It must include nothing from the
// planner or from lib/Analysis, or one mistake could hide in both.
//===----------------------------------------------------------------------===//

#ifndef SNUG_PASSES_MEMORY_VERIFY_VERIFY_H
#define SNUG_PASSES_MEMORY_VERIFY_VERIFY_H

#include "StridedBytes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/MapVector.h"

#include <deque>

namespace snug::verify {

/// A `memref.view` of an arena, or a state, which is an arena by itself.
struct Buffer {
  mlir::Value view;
  mlir::Value arena;
  ByteRange bytes;

  bool overlaps(const Buffer &other) const {
    return arena == other.arena && bytes.overlaps(other.bytes);
  }
};

/// Where a buffer, or a chain of views of it, lies.
struct Place {
  const Buffer *buffer = nullptr;
  /// The aligned pointer, from the arena's start, if it is constant.
  std::optional<int64_t> baseBytes;
};

/// The buffers of one function.
struct Plan {
  std::deque<Buffer> buffers;
  llvm::DenseMap<mlir::Value, Place> places;
  /// Views of a buffer that are the arenas of parallel iterations.
  llvm::DenseSet<mlir::Value> slices;
  /// For each global that is an arena, the value that stands for it here.
  llvm::MapVector<mlir::Operation *, mlir::Value> globals;
  /// For each call, the buffers in those globals that its callees use.
  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<Buffer, 1>> calleeBuffers;
};

/// A plan points into itself, so it must never be copied to make room.
using Plans = llvm::MapVector<mlir::Operation *, Plan,
                              llvm::DenseMap<mlir::Operation *, unsigned>,
                              std::deque<std::pair<mlir::Operation *, Plan>>>;

/// The most that the dynamic sizes of a function may be.
class Limits {
public:
  explicit Limits(mlir::func::FuncOp function);

  std::optional<int64_t> find(mlir::OpFoldResult size);
  std::optional<int64_t> findSizeBytes(mlir::memref::ViewOp view);

private:
  llvm::DenseMap<mlir::Value, std::optional<int64_t>> limits;
};

/// Where a view lies in all the parallel iterations that make it.
struct Spread {
  /// From the start of its source.
  ByteRange bytes;
  /// Divides each of its offsets.
  int64_t divisorBytes = 0;
  /// An op of which two iterations may share bytes.
  mlir::Operation *sharingLoop = nullptr;
};

/// Nothing unless a parallel op lies between `view` and its source, and its
/// offset is understood.
std::optional<Spread> readSpread(mlir::memref::ViewOp view, int64_t sizeBytes,
                                 Limits &limits);

mlir::LogicalResult checkApart(mlir::memref::ViewOp view, const Spread &spread);

bool isParallel(mlir::Operation *op);

/// Prints `[begin, end)`.
mlir::Diagnostic &operator<<(mlir::Diagnostic &diagnostic, ByteRange bytes);

/// The memref that `result` is always a view or a cast of, or null.
mlir::Value getViewedMemRef(mlir::OpResult result);

/// Whether the op of `operand` may read or write its elements.
bool isAccess(mlir::OpOperand &operand);

/// Fills `plan`, and reports each overflow and misalignment. Buffers must start
/// at multiples of `alignmentBytes`, and of what their elements need.
mlir::LogicalResult readPlan(mlir::func::FuncOp function,
                             int64_t alignmentBytes,
                             mlir::SymbolTableCollection &symbols, Plan &plan);

/// Reports that `op` uses `intruder` while `victim`, which `laterUse` needs, is
/// live.
void reportOverlap(mlir::Operation *op, const Buffer &intruder,
                   const Buffer &victim, mlir::Operation *laterUse);

/// Reports overlaps and missing barriers.
mlir::LogicalResult verifyEntryPoint(mlir::func::FuncOp entry,
                                     const Plan &plan);

/// Reports spilled tensors that share bytes while both are live.
mlir::LogicalResult verifySpills(mlir::func::FuncOp entry);

/// For each function, the pairs of an argument and a result that may be it.
using ReturnedArguments =
    llvm::DenseMap<mlir::Operation *,
                   llvm::SetVector<std::pair<unsigned, unsigned>>>;

ReturnedArguments findReturnedArguments(mlir::ModuleOp module,
                                        mlir::SymbolTableCollection &symbols);

/// Fills in `calleeBuffers`, and reports parallel calls that share a global.
mlir::LogicalResult findCalleeBuffers(mlir::ModuleOp module, Plans &plans,
                                      mlir::SymbolTableCollection &symbols);

/// Reports overlaps on any path through `function`.
mlir::LogicalResult verifyFunction(mlir::func::FuncOp function,
                                   const Plan &plan,
                                   const ReturnedArguments &returned,
                                   mlir::SymbolTableCollection &symbols);

} // namespace snug::verify

#endif // SNUG_PASSES_MEMORY_VERIFY_VERIFY_H
