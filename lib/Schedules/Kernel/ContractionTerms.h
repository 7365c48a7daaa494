//===- ContractionTerms.h - What all contractions compute -------*- C++ -*-===//

#ifndef SNUG_LIB_SCHEDULES_KERNEL_CONTRACTIONTERMS_H
#define SNUG_LIB_SCHEDULES_KERNEL_CONTRACTIONTERMS_H

#include "Codes.h"
#include "KernelContext.h"

namespace snug {

/// The contraction `op`, if it is worth tiles on this target.
std::optional<Contraction> matchForTiles(mlir::linalg::GenericOp op,
                                         const Target &target);

/// Whether a side is too short for a GPU's tiles.
bool isNarrow(const Contraction &contraction, const Target &target);

/// Whether an index adds loops, as a convolution's does.
bool hasWindow(const Contraction &contraction);
bool hasWindow(const Contraction &contraction, const Contraction::Side &side);

/// Whether the results of `body` have an element for each of the last
/// reduction's, which needs no other.
bool followsLastReduction(mlir::Block &body);

/// The last reduction of a body, which is a contraction. Positions count
/// through a group of loops in row-major order. Where the device multiplies
/// four bytes at once, a step is four terms and a factor is a word of them.
struct ContractionSpace {
  ContractionSpace(mlir::Block &body, const Target &target);

  /// The iteration in which `side` is read.
  Index getLoops(const Contraction::Side &side, const IndexExpr &batch,
                 const IndexExpr &position, const IndexExpr &step) const;

  /// Where the side's operand is read, in the first batch.
  Index getElement(const Contraction::Side &side, int64_t position,
                   int64_t step) const;

  /// How many distinct ones its first positions read in their first steps.
  int64_t countDistinct(const Contraction::Side &side, int64_t positions,
                        int64_t steps) const;

  /// Whether the side's first four steps, or else its first four positions, are
  /// neighbours in memory.
  bool areAdjacent(const Contraction::Side &side, bool inSteps) const;

  /// What the side's factor is made from, if that has codes; else nothing.
  llvm::SmallVector<StoredWord> findWords(const Contraction::Side &side,
                                          int64_t position, int64_t step) const;

  /// How many steps of the side share a word of codes; 0 if it has none.
  int64_t countStepsInWord(const Contraction::Side &side) const;

  /// Of the innermost loop of the sum.
  int64_t countInnermostSteps() const;

  /// A row of a convolution's window, whose loads neighbouring outputs share,
  /// or else one wide load's worth.
  int64_t chooseStepsPerTrip(const Target &target) const;

  Contraction contraction;
  int64_t termsPerStep, batchCount, stepCount;
};

/// The code that is the same however a contraction is divided.
struct ContractionTerms : ContractionSpace {
  explicit ContractionTerms(KernelContext &kernel);

  mlir::Value readFactor(const Contraction::Side &side, const IndexExpr &batch,
                         const IndexExpr &position, const IndexExpr &step);
  llvm::StringRef getAdditionName() const;
  mlir::Value add(mlir::Value left, mlir::Value right);
  /// These take a factor of `side` first, and then one of the other side.
  mlir::Value multiplyAdd(const Contraction::Side &side, mlir::Value own,
                          mlir::Value other, mlir::Value sum);
  /// Applies a scale that all of `own` or of `other` share once, to their sum.
  mlir::Value addProducts(const Contraction::Side &side, Values own,
                          Values other, mlir::Value sum);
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
