//===- Algorithms.h - Ops that take several passes over the data -*- C++ -*-==//

#ifndef SNUG_DIALECT_ALGORITHMS_H
#define SNUG_DIALECT_ALGORITHMS_H

#include "snug/Dialect/Snug.h"

namespace snug {

/// What an invocation can hold in registers: a run to sort, or the first
/// records of the parts that it merges.
constexpr int64_t maxRankedRun = 24, maxMergedParts = 4;

/// As many multiply-adds take about the time that a sweep spends on an element.
constexpr int64_t workPerSweptElement = 16;

/// Whether `op` is one of SnugAlgorithms.td.
inline bool isAlgorithm(mlir::Operation *op) {
  return llvm::isa<ScanOp, SortOp, TopKOp, ScatterOp, FftOp, RandomOp>(op);
}

/// Whether `op`, which may be null, is one of SnugSweeps.td.
inline bool isSweep(mlir::Operation *op) {
  return llvm::isa_and_present<ScanRunsOp, SortRunsOp, ApplyUpdatesOp,
                               ButterfliesOp>(op);
}

/// The sweep that gives the only result of `body`; null if there is none.
mlir::Operation *findSweep(mlir::Block &body);
/// Likewise, for an op that is a dispatch with a body. Accepts null.
mlir::Operation *findSweep(mlir::Operation *dispatch);

/// The dimensions that number a sweep's lines, in its operands and its result.
llvm::SmallVector<unsigned> getLineDims(mlir::Operation *sweep);

/// `shape`, with `length` along `axis`.
llvm::SmallVector<int64_t> withLength(llvm::ArrayRef<int64_t> shape,
                                      uint64_t axis, int64_t length);

/// What is left of `length` elements when each `run` keeps its first `keep`.
inline int64_t countKept(int64_t length, int64_t run, int64_t keep) {
  return length / run * keep + std::min(length % run, keep);
}

/// The words of a sorted record: those of the element, and its index.
inline int64_t countRecordWords(mlir::Type element) {
  return element.getIntOrFloatBitWidth() > 32 ? 3 : 2;
}

} // namespace snug

#endif // SNUG_DIALECT_ALGORITHMS_H
