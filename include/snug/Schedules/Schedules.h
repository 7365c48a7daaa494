//===- Schedules.h - The ways to divide a kernel ----------------*- C++ -*-===//

#ifndef SNUG_SCHEDULES_SCHEDULES_H
#define SNUG_SCHEDULES_SCHEDULES_H

#include "snug/Analysis/Index/Attention.h"
#include "snug/Analysis/Index/RowMap.h"
#include "snug/Schedules/Kernel/ElementReader.h"

namespace snug {

/// What every schedule works with. A kernel has one result.
struct KernelContext {
  KernelContext(KernelOp kernel, mlir::gpu::GPUFuncOp function,
                const Target &target)
      : body(kernel.getBody().front()),
        result(body.getTerminator()->getOperand(0)), builder(function, target),
        buffers(builder, function, kernel), reader(builder, buffers) {}

  /// Computes and stores the result's element at `index`.
  void storeResult(const Index &index) {
    buffers.store(body.getNumArguments(), index, reader.read(result, index));
  }

  mlir::Block &body;
  mlir::Value result;
  KernelBuilder builder;
  KernelBuffers buffers;
  ElementReader reader;
};

/// Runs any body: each invocation computes a few elements by itself. An
/// insertion into the tensor that it overwrites stores only the inserted part.
void buildElementwise(KernelContext &kernel);

/// A team of invocations runs each reduction of a row, then stores the row.
void buildRows(KernelContext &kernel, const RowMap &rows);

/// The part of a contraction that is the same in every tiling. Positions count
/// through a group of loops in row-major order.
class ContractionTerms {
public:
  ContractionTerms(KernelContext &kernel, const Contraction &contraction,
                   const RowMap &rows);

  /// The iteration in which `side` is read.
  Index getLoops(const Contraction::Side &side, const IndexExpr &batch,
                 const IndexExpr &position, const IndexExpr &step) const;
  mlir::Value readFactor(const Contraction::Side &side, const IndexExpr &batch,
                         const IndexExpr &position, const IndexExpr &step);
  /// Whether the side's first four steps, or else its first four positions, are
  /// neighbours in memory.
  bool areAdjacent(const Contraction::Side &side, bool inSteps) const;
  llvm::StringRef getAdditionName() const;
  mlir::Value add(mlir::Value left, mlir::Value right);
  mlir::Value multiplyAdd(mlir::Value left, mlir::Value right, mlir::Value sum);
  /// Runs the fused consumers on a finished sum, and stores their result.
  void store(const IndexExpr &batch, const IndexExpr &row,
             const IndexExpr &column, mlir::Value sum);

  KernelContext &kernel;
  const Contraction &contraction;
  const RowMap &rows;
  mlir::Type type;
  int64_t batchCount, stepCount;
};

/// A tile in each invocation's registers, `down` one side and `across` the
/// other.
struct RegisterTile {
  const Contraction::Side &getDown(const ContractionTerms &terms) const {
    return rowsGoDown ? terms.contraction.rows : terms.contraction.columns;
  }
  const Contraction::Side &getAcross(const ContractionTerms &terms) const {
    return rowsGoDown ? terms.contraction.columns : terms.contraction.rows;
  }

  bool rowsGoDown = true;
  int64_t stepsPerTrip = 1;
  int64_t down = 1, across = 1;
  /// The tiles of a workgroup.
  int64_t lanesDown = 1, lanesAcross = 1;
  /// The invocations that share a tile; it divides the trips.
  int64_t teamSize = 1;
};

/// A square for a workgroup, which stages both operands in shared memory.
struct SharedTile {
  int64_t getInvocationsAcross() const { return size / ownSize; }
  int64_t getInvocations() const {
    return getInvocationsAcross() * getInvocationsAcross();
  }
  /// Padded, so that invocations in different rows use different banks.
  int64_t getPaddedDepth() const { return depth + 4; }
  /// The `i`th position of the `owner`th invocation along a side. Its runs of
  /// four are interleaved with the others', to keep their accesses adjacent.
  IndexExpr getOwnPosition(const IndexExpr &owner, int64_t i) const {
    return owner * 4 + i / 4 * (getInvocationsAcross() * 4) + i % 4;
  }

  /// The square's side, the steps staged at once, and one invocation's side.
  int64_t size, depth, ownSize;
};

/// Chooses between these two, and their shapes, by estimated time.
void buildTiles(ContractionTerms &terms);
void buildRegisterTiles(ContractionTerms &terms, const RegisterTile &shape);
void buildSharedTiles(ContractionTerms &terms, const SharedTile &shape);

/// For a side of up to three elements: teams stream the other side once.
void buildMatrixVector(ContractionTerms &terms);

/// `terms` are those of the second contraction.
void buildAttention(ContractionTerms &terms, const Attention &attention);

} // namespace snug

#endif // SNUG_SCHEDULES_SCHEDULES_H
