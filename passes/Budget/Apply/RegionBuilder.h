//===- RegionBuilder.h - The IR of one region -------------------*- C++ -*-===//

#ifndef SNUG_PASSES_BUDGET_APPLY_REGIONBUILDER_H
#define SNUG_PASSES_BUDGET_APPLY_REGIONBUILDER_H

#include "Apply.h"
#include "Copies.h"
#include "Trips.h"

namespace snug::budget {

/// Where the new body has the tensors that regions pass to each other.
struct Tensors {
  /// By datum.
  std::vector<mlir::Value> held;
  llvm::DenseMap<int, SpilledOp> spilled;
};

class RegionBuilder {
public:
  RegionBuilder(mlir::Operation *before, const Layout &layout,
                const Lives &lives, const PacedRegion &paced, Tensors &tensors);

  /// Sets the region's held results in `tensors`. Fails as `applyLayout` does.
  mlir::LogicalResult build(llvm::ArrayRef<Trip> trips);

  /// By member: how it was last sliced.
  std::vector<Slices> slices;

private:
  /// What a member has, as the trips go.
  struct Values {
    /// The rows that it holds in this trip; all, if it is whole.
    mlir::Value window;
    /// Those for the next trip.
    mlir::Value kept;
    /// A result, as far as it is filled.
    mlir::Value whole;
  };

  void buildWhole(size_t position);
  /// `next` is the trip after, in a loop, and else the same.
  mlir::LogicalResult buildTrip(const Trip &trip, const Trip &next);
  mlir::LogicalResult buildLoop(llvm::ArrayRef<Trip> trips);
  mlir::Value buildPiece(size_t position, const Trip &trip, const Trip &next);
  mlir::Value assemble(const Member &member, const Box &box,
                       llvm::ArrayRef<StripRead> windows,
                       mlir::ValueRange parts);
  mlir::Value read(const Member &member, unsigned input, const MovingBox &box,
                   const Trip *trip);
  void deliver(size_t position, mlir::Value piece, const MovingBox &box);
  mlir::Value slice(size_t position, mlir::Value result);
  mlir::Value copy(mlir::Value tensor);
  Box getRows(const Member &member, int64_t begin, int64_t end) const;
  mlir::DenseI64ArrayAttr getSteps(const MovingBox &box);

  mlir::ImplicitLocOpBuilder builder;
  const Layout &layout;
  const Lives &lives;
  StepGraph &graph;
  const PacedRegion &paced;
  llvm::ArrayRef<Member> members;
  Tensors &tensors;
  std::vector<Values> values;
  /// The number of the trip, while a loop's body is built.
  mlir::Value tripNumber;
};

} // namespace snug::budget

#endif // SNUG_PASSES_BUDGET_APPLY_REGIONBUILDER_H
