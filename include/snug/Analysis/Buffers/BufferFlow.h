//===- BufferFlow.h - Everything that may happen to a buffer ----*- C++ -*-===//

#ifndef SNUG_ANALYSIS_BUFFERS_BUFFERFLOW_H
#define SNUG_ANALYSIS_BUFFERS_BUFFERFLOW_H

#include "mlir/IR/SymbolTable.h"
#include "llvm/ADT/SetVector.h"

namespace snug {

/// A use after which a buffer cannot be followed.
struct Escape {
  mlir::Operation *op = nullptr;
  /// A clause about the buffer, such as "it is stored in memory".
  llvm::StringRef reason;

  explicit operator bool() const { return op != nullptr; }
};

/// What one function may do with one buffer. If the buffer escapes, the other
/// fields are incomplete.
struct BufferTrace {
  /// The values that may be the buffer or a view of it; the first is its own.
  llvm::SetVector<mlir::Value> holders;
  /// For each holder, the uses that pass the buffer on to it.
  llvm::DenseMap<mlir::Value, llvm::SmallVector<mlir::OpOperand *, 1>> sources;
  /// The uses that may read or write it.
  llvm::SmallVector<mlir::OpOperand *> accesses;
  /// Its uses by the `dealloc` ops of memref, bufferization and gpu.
  llvm::SmallVector<mlir::OpOperand *> deallocations;
  llvm::SmallVector<mlir::OpOperand *> returns;
  /// A call whose callee may free it.
  mlir::Operation *freeingCall = nullptr;
  Escape escape;
};

/// Follows buffers through views, selects, control flow and calls.
class BufferFlow {
public:
  /// Sums up what each function in `module` does with its arguments.
  explicit BufferFlow(mlir::Operation *module);

  BufferTrace trace(mlir::Value buffer);

  /// The most that an access or an assumption declares, in callees too.
  uint64_t findDeclaredAlignmentBytes(const BufferTrace &uses);

  /// The memrefs in `region` that may be, or view, something other than the
  /// `buffers`.
  llvm::DenseSet<mlir::Value>
  findOtherHolders(mlir::Region &region,
                   const llvm::DenseSet<mlir::Value> &buffers);

  /// Notes a new argument of a function, which its `results` may lie in. Those
  /// in `certain` lie in such an argument whatever happens.
  void addArenaArgument(mlir::BlockArgument arena,
                        llvm::ArrayRef<unsigned> results,
                        llvm::ArrayRef<unsigned> certain);

  /// Notes an op that takes an address only to tell parts of an arena apart.
  void addArenaTest(mlir::Operation *op) { arenaTests.insert(op); }

private:
  struct ArgumentSummary {
    bool escapes = false;
    bool mayBeFreed = false;
    uint64_t alignmentBytes = 1;
    /// The positions of the results that may hold the argument.
    llvm::SetVector<unsigned> results;
    llvm::SmallVector<unsigned, 1> certainResults;
  };
  struct Use;

  bool summarize(mlir::BlockArgument argument);
  mlir::BlockArgument findParameter(mlir::OpOperand &operand);
  Use classify(mlir::OpOperand &operand);
  Use classifyCall(mlir::OpOperand &operand);

  mlir::SymbolTableCollection symbols;
  llvm::DenseMap<mlir::Value, ArgumentSummary> summaries;
  /// For each argument, those whose summaries were made from its own.
  llvm::DenseMap<mlir::Value, llvm::SetVector<mlir::Value>> dependents;
  llvm::DenseSet<mlir::Operation *> arenaTests;
};

} // namespace snug

#endif // SNUG_ANALYSIS_BUFFERS_BUFFERFLOW_H
