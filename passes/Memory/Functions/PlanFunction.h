//===- PlanFunction.h - Plan any bufferized function ------------*- C++ -*-===//
// One mechanism serves calls and parallel loops. The callee, or the loop's
// body, is planned first and alone. Its arena then becomes an ordinary buffer
// of what surrounds it: an allocation before each call, or one before the loop
// with a slice for each iteration.
//===----------------------------------------------------------------------===//

#ifndef SNUG_PASSES_MEMORY_FUNCTIONS_PLANFUNCTION_H
#define SNUG_PASSES_MEMORY_FUNCTIONS_PLANFUNCTION_H

#include "../Arena.h"

#include "snug/Analysis/Buffers/BufferLiveness.h"
#include "snug/Analysis/Buffers/SizeBounds.h"
#include "snug/Analysis/EntryPlan.h"
#include "llvm/ADT/SmallBitVector.h"

namespace snug {

/// What the functions of one module share.
struct ModulePlanning {
  ModulePlanning(mlir::ModuleOp module, const ArenaOptions &options)
      : options(options), flow(module) {}

  const ArenaOptions &options;
  BufferFlow flow;
  mlir::SymbolTableCollection symbols;
  /// For each symbol table and memory space, the global that functions share.
  llvm::DenseMap<std::pair<mlir::Operation *, mlir::Attribute>,
                 llvm::SmallVector<mlir::memref::GetGlobalOp>>
      sharedGlobals;
  std::vector<EntryPlan> plans;
  bool hasRefused = false;

  /// A remark, or an error if the options are strict.
  mlir::InFlightDiagnostic explainUnplanned(mlir::Location location,
                                            const llvm::Twine &reason);
};

//===----------------------------------------------------------------------===//
// Functions and their callers
//===----------------------------------------------------------------------===//

struct FunctionRole {
  mlir::func::FuncOp function;
  Storage storage = Storage::Heap;
  llvm::SmallVector<mlir::func::CallOp> calls = {};
  /// Why the storage is the heap against the options' wish, and what shows it.
  Escape whyHeap = {};
  /// The results whose buffers every caller can place.
  llvm::SmallBitVector placedResults = {};
};

/// Callees come before their callers. The body of a public function that is
/// also called may move into a private one, whose signature is free to change.
std::vector<FunctionRole> assignRoles(mlir::ModuleOp module,
                                      const ArenaOptions &options);

/// Fills in the `placedResults` of each role.
void findPlacedResults(llvm::MutableArrayRef<FunctionRole> roles,
                       BufferFlow &flow);

/// Whether `op` is a `func.func` outside device code, where a workgroup may
/// share an allocation. Accepts null.
bool isHostFunction(mlir::Operation *op);

mlir::LogicalResult planFunction(const FunctionRole &role,
                                 ModulePlanning &planning);

/// Gives each shared global the size that its largest user needs.
void sizeSharedGlobals(ModulePlanning &planning);

//===----------------------------------------------------------------------===//
// Parallel loops
//===----------------------------------------------------------------------===//

/// A region of which a known number of copies may run at once.
struct ParallelBody {
  struct Dimension {
    /// Null for the number of the OpenMP thread.
    mlir::Value counter;
    int64_t first = 0;
    int64_t step = 1;
    uint64_t count = 1;
  };

  mlir::Region *region = nullptr;
  /// All copies run within this op.
  mlir::Operation *anchor = nullptr;
  llvm::SmallVector<Dimension> dimensions = {};

  /// Saturates.
  uint64_t countCopies() const;
};

std::optional<ParallelBody> matchParallelBody(mlir::Operation *op,
                                              SizeBounds &bounds);

/// Either the region whose arena holds what an op allocates, or why none can.
struct Scope {
  mlir::Region *region = nullptr;
  std::string obstacle;
};

Scope findScope(mlir::Operation *op, SizeBounds &bounds);

/// Views, at the start of `body`, the part of `slices` that one copy owns.
mlir::Value createOwnSlice(const ParallelBody &body, mlir::Value slices,
                           uint64_t sliceBytes,
                           mlir::SymbolTableCollection &symbols);

//===----------------------------------------------------------------------===//
// Buffers
//===----------------------------------------------------------------------===//

/// An allocation, outside an entry point, that can become a view of an arena.
struct MovableBuffer {
  /// A `memref.alloc` or a `gpu.alloc`.
  mlir::Operation *alloc = nullptr;
  mlir::MemRefType type;
  BufferTrace trace;
  /// From the start of the allocation to its last element; at least 1.
  int64_t spanElements = 1;
  uint64_t sizeBytes = 0;
  uint64_t alignmentBytes = 1;
  BufferLife life;
  /// One place more than the buffer has carriers, so that one is always free.
  llvm::SmallVector<uint64_t, 1> offsetsBytes;
};

using BufferList = llvm::SmallVector<MovableBuffer *, 1>;

/// The buffers that share one run of bytes.
struct FunctionArena {
  /// Those that are linked by flowing into the same values stay together.
  std::vector<BufferList> groups;
  uint64_t sizeBytes = 0;
  uint64_t alignmentBytes = 1;
  mlir::Value bytes;

  MovableBuffer &front() const { return *groups.front().front(); }
  BufferList getBuffers() const;
  bool isFreed() const;
};

bool isAllocation(mlir::Operation *op);
mlir::ValueRange getDynamicSizes(mlir::Operation *alloc);

/// Why the buffer that `trace` starts from cannot lie in an arena.
Escape findEscape(const BufferTrace &trace,
                  const llvm::SmallBitVector &placedResults);

/// Fills in all but the lives and offsets, for the allocations whose scope is
/// `region`. The others are explained; one too large to address is an error.
mlir::FailureOr<std::vector<MovableBuffer>>
findMovableBuffers(mlir::Region &region, const FunctionRole &role,
                   SizeBounds &bounds, ModulePlanning &planning);

/// One for each kind of memory, and one for each group that is returned.
std::vector<FunctionArena>
divideAmongArenas(llvm::MutableArrayRef<MovableBuffer> buffers);

/// Fills in the arena's size and alignment, and its buffers' lives and offsets.
/// `owner` is the function or the parallel loop.
mlir::LogicalResult packArena(FunctionArena &arena, StepGraph &graph,
                              mlir::Operation *owner, ModulePlanning &planning);

/// Replaces the buffers by views of their arenas, and drops their
/// deallocations. `otherHolders` may also be buffers that stay.
void moveIntoArenas(llvm::ArrayRef<FunctionArena> arenas,
                    const llvm::DenseSet<mlir::Value> &otherHolders,
                    BufferFlow &flow);

} // namespace snug

#endif // SNUG_PASSES_MEMORY_FUNCTIONS_PLANFUNCTION_H
