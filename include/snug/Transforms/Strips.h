//===- Strips.h - Compute a dispatch's result part by part ------*- C++ -*-===//

#ifndef SNUG_TRANSFORMS_STRIPS_H
#define SNUG_TRANSFORMS_STRIPS_H

#include "snug/Dialect/Snug.h"

namespace snug {

/// A range of each dimension of a tensor.
struct Box {
  static Box ofWhole(mlir::Value tensor);

  int64_t countElements() const;
  /// The elements from its first to its last, in a dense tensor of `shape`.
  int64_t countSpanned(llvm::ArrayRef<int64_t> shape) const;
  /// Grows to cover `other` too.
  void include(const Box &other);
  /// Consecutive parts, which have `size` along `dim`; the last may have less.
  std::vector<Box> cut(unsigned dim, int64_t size) const;

  bool operator==(const Box &) const = default;
  bool operator<(const Box &other) const {
    return std::tie(offsets, sizes) < std::tie(other.offsets, other.sizes);
  }

  llvm::SmallVector<int64_t, 4> offsets, sizes;
};

/// The sizes worth trying for up to `maxCount` strips of `extent`, largest
/// first: round numbers, which kernels like, and divisors, which need no odd
/// strip.
llvm::SmallVector<int64_t> listStripSizes(int64_t extent, int64_t maxCount);

/// What it takes to compute one box of a dispatch's result.
struct StripNeeds {
  /// None for an input that is not read.
  llvm::SmallVector<std::optional<Box>> inputs;
  /// As `countWork` counts it.
  int64_t work = 0;
};

/// Whether `op` is a dispatch on tensors that computes one result anew.
bool canCutIntoStrips(mlir::Operation *op);

/// The least box around `box` that `dispatch` can compute: a sweep computes
/// whole lines.
Box coverLines(DispatchOp dispatch, Box box);

/// None if the box would cut a reduction's result where no strip can follow.
std::optional<StripNeeds> findStripNeeds(DispatchOp dispatch, const Box &box);

/// Gives a new strip a schedule, and returns whether any suits it.
using Reschedule = llvm::function_ref<bool(DispatchOp)>;

/// A dispatch for `box` of the result, on just the boxes that `findStripNeeds`
/// gives, which it takes from `getInput`. Null if no schedule suits it.
mlir::Value
createStrip(mlir::OpBuilder &builder, DispatchOp dispatch, const Box &box,
            Reschedule reschedule,
            llvm::function_ref<mlir::Value(mlir::Value, const Box &)> getInput);

/// The part `box` of a tensor that covers `held` of the same whole.
mlir::Value createPart(mlir::OpBuilder &builder, mlir::Value tensor,
                       const Box &held, const Box &box);

/// What `tensor` is a slice of, or else itself.
mlir::Value getSliced(mlir::Value tensor);

/// Whether `dispatch` is the last of `chain`, or none of the chain reads it.
bool endsChain(llvm::ArrayRef<DispatchOp> chain, DispatchOp dispatch);

/// Runs `chain` once for each of `boxes`, in the last dispatch's place. The
/// boxes divide the result of each dispatch that ends the chain. Only the chain
/// may use the results of the others, which then never exist whole. On success
/// the chain is erased; else nothing has changed.
mlir::LogicalResult replaceByStrips(llvm::ArrayRef<DispatchOp> chain,
                                    llvm::ArrayRef<Box> boxes,
                                    Reschedule reschedule);

/// The passes that cut strips need these.
void registerStripDependencies(mlir::DialectRegistry &registry);

} // namespace snug

#endif // SNUG_TRANSFORMS_STRIPS_H
