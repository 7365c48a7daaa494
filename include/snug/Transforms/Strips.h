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
  bool contains(const Box &other) const;
  /// The elements that both have.
  Box intersect(const Box &other) const;
  /// Its offsets count from those of `origin`.
  Box relativeTo(const Box &origin) const;
  /// The same, but for the range of `dim`.
  Box withRange(unsigned dim, int64_t offset, int64_t size) const;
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

/// A box of a dispatch's input.
struct StripRead {
  unsigned input = 0;
  Box box;
};

/// What it takes to compute one box of a dispatch's result.
struct StripNeeds {
  /// Each distinct one.
  llvm::SmallVector<StripRead> reads;
  /// For each input that is read, in order, the box around its reads.
  llvm::SmallVector<StripRead> windows;
  /// As `countWork` counts it.
  int64_t work = 0;
  /// Strips of one form have one body, but for the `shifts` of their indices.
  llvm::SmallVector<int64_t> form, shifts;
};

/// Whether `op` is a dispatch on tensors that computes one result anew.
bool canCutIntoStrips(mlir::Operation *op);

/// Gives a new strip a schedule, and returns whether any suits it.
using Reschedule = llvm::function_ref<bool(DispatchOp)>;

/// A box of a dispatch's result, and the parts of its inputs that it gets.
struct Strip {
  Box box;
  /// Each read lies in one of them.
  llvm::SmallVector<StripRead> windows;
};

/// Makes a strip serve all trips of a loop, if they have one form.
struct StripMotion {
  /// The number of the trip, as a `tensor<i32>`.
  mlir::Value trip;
  /// The box of trip 1.
  Box nextBox;
};

class OpTiler;

/// Cuts one dispatch, which must not change meanwhile.
class StripCutter {
public:
  explicit StripCutter(DispatchOp dispatch);
  StripCutter(StripCutter &&) noexcept;
  ~StripCutter();

  /// None if the box would cut a sweep's line, or a reduction's result where no
  /// strip can follow. With `sumParts`, for one such part of each reduction.
  std::optional<StripNeeds> findNeeds(const Box &box, int64_t sumParts = 1);

  /// A dispatch on `inputs`, which hold the strip's windows. Null if no
  /// schedule suits it.
  DispatchOp create(mlir::OpBuilder &builder, const Strip &strip,
                    mlir::ValueRange inputs, Reschedule reschedule,
                    const StripMotion *motion = nullptr);

  /// Replaces the dispatch by `strips`, which divide its result, and returns
  /// them. If it fails, nothing has changed.
  mlir::FailureOr<llvm::SmallVector<DispatchOp>>
  replace(llvm::ArrayRef<Strip> strips, Reschedule reschedule);

private:
  DispatchOp dispatch;
  std::unique_ptr<OpTiler> tiler;
};

/// The part `box` of a tensor that covers `held` of the same whole. Of a tensor
/// that is fetched, only that part is fetched.
mlir::Value createPart(mlir::OpBuilder &builder, mlir::Value tensor,
                       const Box &held, const Box &box);

/// What `tensor` is a slice of, or else itself.
mlir::Value getSliced(mlir::Value tensor);

/// `first`, and `step` more for each trip, as an index. `trip` is as in
/// `StripMotion`.
mlir::Value createMovingIndex(mlir::OpBuilder &builder, mlir::Location location,
                              mlir::Value trip, int64_t first, int64_t step);

/// The passes that cut strips need these.
void registerStripDependencies(mlir::DialectRegistry &registry);

} // namespace snug

#endif // SNUG_TRANSFORMS_STRIPS_H
