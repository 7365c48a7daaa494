//===- Fusion.h - Decide which ops share a dispatch -------------*- C++ -*-===//

#ifndef SNUG_PASSES_DISPATCH_FUSION_H
#define SNUG_PASSES_DISPATCH_FUSION_H

#include "snug/Dialect/Snug.h"
#include "snug/Format/Target.h"
#include "llvm/ADT/SetVector.h"

namespace snug {

/// Whether `op` is an elementwise generic that only compares, selects,
/// converts, adds and multiplies.
bool isCheap(mlir::Operation *op);

/// Tells the ops that cost next to nothing to repeat: they move, pad or convert
/// the elements of one tensor, work on scalars, or cheaply make a large tensor,
/// such as a mask, from indices and small ones. Every dispatch that needs one
/// gets a copy.
class FreeOps {
public:
  bool contains(mlir::Operation *op);

  /// The values that `value` is made from by free ops alone.
  llvm::SmallVector<mlir::Value, 1> getSources(mlir::Value value);

  /// Makes `value` a source, even if its op is free.
  void markStored(mlir::Value value);

private:
  bool expandsCheaply(mlir::Operation *op);

  llvm::DenseMap<mlir::Operation *, bool> expansions;
  llvm::DenseSet<mlir::Value> stored;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<mlir::Value, 1>> sources;
};

/// A dispatch in the making.
struct FusionGroup {
  mlir::Value result;
  Schedule schedule = Schedule::Elementwise;
  /// The ops that are not free, and the free ones between them.
  llvm::SetVector<mlir::Operation *> ops;
  /// What it reads from memory; each takes a binding.
  llvm::SetVector<mlir::Value> sources;
};

/// Deeper groups would make large kernels, and deep recursion in making them.
constexpr size_t maxFusedOps = 96;

/// A group for each reduction in `block`, with the consumers that can follow it
/// in its stores.
std::vector<FusionGroup> groupReductions(mlir::Block &block, FreeOps &freeOps,
                                         const Target &target);

/// Gives the users of each group's result that of a new dispatch, which
/// computes it from `stored` and from what is in memory anyway. The old ops
/// stay.
void createDispatches(llvm::ArrayRef<FusionGroup> groups,
                      const llvm::DenseSet<mlir::Value> &stored);

/// Moves all work in `block` that is not yet in a dispatch into one.
void formDispatches(mlir::Block &block, const Target &target);

/// The same in the body of `dispatch`, which can then take its place.
void fuseAnew(DispatchOp dispatch, const Target &target);

} // namespace snug

#endif // SNUG_PASSES_DISPATCH_FUSION_H
