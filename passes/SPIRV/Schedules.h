//===- Schedules.h - The ways to divide a kernel ----------------*- C++ -*-===//

#ifndef SNUG_PASSES_SPIRV_SCHEDULES_H
#define SNUG_PASSES_SPIRV_SCHEDULES_H

#include "ElementReader.h"
#include "snug/Analysis/Reductions.h"
#include "snug/Analysis/RowMap.h"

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

/// The `cpu` tiling: a tile in each invocation's registers.
void buildRegisterTiles(ContractionTerms &terms);

/// The `gpu` tiling: a workgroup stages both operands in shared memory.
void buildSharedTiles(ContractionTerms &terms);

/// For a side of up to three elements: teams stream the other side once.
void buildMatrixVector(ContractionTerms &terms);

} // namespace snug

#endif // SNUG_PASSES_SPIRV_SCHEDULES_H
