//===- Copies.h - The small dispatches around strips ------------*- C++ -*-===//

#ifndef SNUG_PASSES_BUDGET_APPLY_COPIES_H
#define SNUG_PASSES_BUDGET_APPLY_COPIES_H

#include "snug/Transforms/Strips.h"

namespace snug::budget {

/// A box in trip 0 of a loop, and how far it moves in each trip.
struct MovingBox {
  MovingBox(Box first, const Box &second)
      : first(std::move(first)), steps(second.relativeTo(this->first).offsets) {
  }

  bool moves() const {
    return llvm::any_of(steps, [](int64_t step) { return step != 0; });
  }

  Box first;
  llvm::SmallVector<int64_t, 4> steps;
};

/// `box` of `tensor`, in a buffer of its own. `trip` is null if it does not
/// move.
mlir::Value createTakeOut(mlir::ImplicitLocOpBuilder &builder,
                          mlir::Value tensor, const MovingBox &box,
                          mlir::Value trip);

/// Writes `part` into `tensor` in place. It has all rows but those along `dim`.
mlir::Value createPutIn(mlir::ImplicitLocOpBuilder &builder, mlir::Value part,
                        mlir::Value tensor, unsigned dim, const MovingBox &box,
                        mlir::Value trip);

/// The number of the trip after `trip`; 0 for null.
mlir::Value createNextTrip(mlir::ImplicitLocOpBuilder &builder,
                           mlir::Value trip);

/// Gives `loop` an input for each value that its body takes from outside.
void isolateLoop(LoopOp loop);

} // namespace snug::budget

#endif // SNUG_PASSES_BUDGET_APPLY_COPIES_H
