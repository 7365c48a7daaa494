//===- OpTiler.h - How one op computes one box ------------------*- C++ -*-===//

#ifndef SNUG_LIB_TRANSFORMS_STRIPS_OPTILER_H
#define SNUG_LIB_TRANSFORMS_STRIPS_OPTILER_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Transforms/Strips.h"

#include <unordered_map>

namespace snug {

struct OpTile {
  enum Kind : uint8_t {
    /// It stays whole and is sliced, which costs nothing in a load.
    Whole,
    Uniform,
    Generic,
    Slice,
    Reshape,
    Pad,
    Assembly,
    Sweep
  };
  Kind kind = Whole;
  /// Boxes of its operands, and then of what a generic gathers from.
  llvm::SmallVector<std::pair<mlir::Value, Box>> reads;
  /// A generic's iterations; what a reshape of the read covers of the result;
  /// or where each of `reads` lies in the box.
  llvm::SmallVector<Box, 1> places;
};

/// What does not depend on the box.
struct GenericFacts {
  explicit GenericFacts(mlir::OpResult result);

  LoopNest nest;
  llvm::SmallVector<mlir::AffineMap> maps;
  llvm::SmallVector<mlir::tensor::ExtractOp> gathers;
  /// The loops whose values matter, other than as an index of a gather.
  llvm::SmallVector<unsigned> countedLoops;
};

/// Remembers what it learns of ops, which must not change meanwhile.
class OpTiler {
public:
  OpTile plan(mlir::OpResult result, const Box &box, int64_t sumParts = 1);
  const GenericFacts &getFacts(mlir::OpResult result);
  /// What `op` uses other than through the reads of `tile`.
  llvm::ArrayRef<mlir::Value> getUsedWhole(mlir::Operation *op,
                                           const OpTile &tile);
  /// Whether `op` is a reduction, or depends on one in its block.
  bool followsReduction(mlir::Operation *op);
  ConstantOp findConstant(LoadOp load);

private:
  OpTile planGeneric(mlir::OpResult result, const Box &box, int64_t sumParts);

  std::unordered_map<void *, GenericFacts> facts;
  std::map<std::pair<mlir::Operation *, bool>, llvm::SmallVector<mlir::Value>>
      usedWhole;
  llvm::DenseMap<mlir::Operation *, bool> afterReduction;
  llvm::DenseMap<mlir::Operation *, ConstantOp> constants;
};

/// The least and the greatest value of `expr` on `loops`, or wider bounds.
std::pair<int64_t, int64_t> findBounds(mlir::AffineExpr expr, const Box &loops);

/// The map with which iterations that count from 0 reach `read` as a tensor.
mlir::AffineMap shiftMap(mlir::AffineMap map, const Box &loops,
                         const Box &read);

/// The loop that `index` is, if it is one.
std::optional<unsigned> matchLoop(mlir::Value index);

/// The box around what `gather` reads in `loops` of its generic.
Box findGatheredBox(mlir::tensor::ExtractOp gather, mlir::linalg::GenericOp op,
                    const Box &loops, OpTiler &tiler);

} // namespace snug

#endif // SNUG_LIB_TRANSFORMS_STRIPS_OPTILER_H
