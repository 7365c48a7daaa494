//===- ContractionTerms.h - What all contractions compute -------*- C++ -*-===//

#ifndef SNUG_LIB_SCHEDULES_KERNEL_CONTRACTIONTERMS_H
#define SNUG_LIB_SCHEDULES_KERNEL_CONTRACTIONTERMS_H

#include "KernelContext.h"

namespace snug {

/// The contraction `op`, if it is worth tiles on this target.
std::optional<Contraction> matchForTiles(mlir::linalg::GenericOp op,
                                         const Target &target);

/// Whether a side is too short for a GPU's tiles.
bool isNarrow(const Contraction &contraction, const Target &target);

/// Whether an index adds loops, as a convolution's does.
bool hasWindow(const Contraction &contraction);

/// Whether the results of `body` have an element for each of the last
/// reduction's, which needs no other.
bool followsLastReduction(mlir::Block &body);

/// The last reduction of a body, which is a contraction. Positions count
/// through a group of loops in row-major order.
struct ContractionSpace {
  explicit ContractionSpace(mlir::Block &body);

  /// The iteration in which `side` is read.
  Index getLoops(const Contraction::Side &side, const IndexExpr &batch,
                 const IndexExpr &position, const IndexExpr &step) const;

  /// Whether the side's first four steps, or else its first four positions, are
  /// neighbours in memory.
  bool areAdjacent(const Contraction::Side &side, bool inSteps) const;

  Contraction contraction;
  int64_t batchCount, stepCount;
};

/// The code that is the same however a contraction is divided.
struct ContractionTerms : ContractionSpace {
  explicit ContractionTerms(KernelContext &kernel);

  mlir::Value readFactor(const Contraction::Side &side, const IndexExpr &batch,
                         const IndexExpr &position, const IndexExpr &step);
  llvm::StringRef getAdditionName() const;
  mlir::Value add(mlir::Value left, mlir::Value right);
  mlir::Value multiplyAdd(mlir::Value left, mlir::Value right, mlir::Value sum);
  /// Runs the fused consumers on a finished sum, and stores their result.
  void store(const IndexExpr &batch, const IndexExpr &row,
             const IndexExpr &column, mlir::Value sum);

  KernelContext &kernel;
  RowMap rows;
  mlir::Type type;
};

} // namespace snug

#endif // SNUG_LIB_SCHEDULES_KERNEL_CONTRACTIONTERMS_H
