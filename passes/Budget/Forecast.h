//===- Forecast.h - The arena's bytes at each step, foreseen ----*- C++ -*-===//
// Predicts from dispatches on tensors what reuse in place, bufferization and
// streaming will make of them. It is quick enough to redo after each change,
// and the budget pass checks its outcome against a real plan.
//===----------------------------------------------------------------------===//

#ifndef SNUG_PASSES_BUDGET_FORECAST_H
#define SNUG_PASSES_BUDGET_FORECAST_H

#include "snug/Transforms/Strips.h"

namespace snug {

/// What is known of a module's dispatches and constants, kept between steps.
class BudgetModel {
public:
  BudgetModel(mlir::ModuleOp module, unsigned lookahead);

  /// In the arena, for `count` elements of `tensor`.
  int64_t getBytes(mlir::Value tensor, int64_t count) const;
  int64_t getBytes(mlir::Value tensor) const;

  /// The constant that `input` is, or is a slice of; else null.
  ConstantOp findConstant(mlir::Value input) const;
  /// What `box` of `input` takes, if it is uploaded.
  int64_t getUploadBytes(mlir::Value input, const Box &box) const;
  /// The same, or 0 if `input` is no streamed constant.
  int64_t getStreamedBytes(mlir::Value input, const Box &box) const;
  int64_t getStreamedBytes(mlir::Operation *op) const;

  const std::optional<StripNeeds> &getNeeds(DispatchOp dispatch,
                                            const Box &box);
  llvm::ArrayRef<unsigned> getOverwritable(DispatchOp dispatch);
  /// Must come before `op` is erased.
  void forget(mlir::Operation *op) { known.erase(op); }

  /// Time, in multiply-adds, for a strip of a dispatch and its uploads.
  double estimateCost(DispatchOp dispatch, const Box &box);
  double estimateUploadCost(int64_t sizeBytes) const;
  /// For all entry points, and one trip of each loop.
  double estimateCost();

  mlir::ModuleOp module;
  Target target;
  unsigned lookahead;

private:
  struct Known {
    std::map<Box, std::optional<StripNeeds>> needs;
    std::optional<llvm::SmallVector<unsigned>> overwritable;
  };

  mlir::SymbolTable symbols;
  std::unordered_map<mlir::Operation *, Known> known;
};

/// Of one body.
class ArenaForecast {
public:
  /// It is live from step `first` to step `last`, both included.
  struct Buffer {
    bool isLiveAt(size_t step) const { return first <= step && step <= last; }

    mlir::Value value;
    int64_t sizeBytes = 0;
    size_t first = 0, last = 0;
  };

  /// `outerBytes` are live around the loop or the branch that `body` is in.
  ArenaForecast(mlir::Block &body, BudgetModel &model, int64_t outerBytes);

  /// The buffer that `value` lies in; null if it takes no bytes of the arena.
  const Buffer *find(mlir::Value value) const;

  /// With a step's uploads, and those that run ahead if they are as large.
  int64_t getNeededBytes(size_t step) const {
    return liveBytes[step] + streamedBytes[step] * (1 + lookahead);
  }

  /// The dispatches, loops and branches, then the terminator.
  llvm::SmallVector<mlir::Operation *> steps;
  llvm::DenseMap<mlir::Operation *, size_t> stepOf;
  std::vector<Buffer> buffers;
  std::vector<int64_t> liveBytes, streamedBytes;

private:
  void addOp(mlir::Operation &op, BudgetModel &model);
  void define(mlir::Value value, BudgetModel &model);
  void overwriteInPlace(size_t step, BudgetModel &model);

  int64_t lookahead;
  /// The concatenation that a value is written into.
  llvm::DenseMap<mlir::Value, mlir::Value> homes;
  llvm::DenseSet<mlir::Value> inVariables;
  llvm::DenseMap<mlir::Value, size_t> bufferOf;
};

/// Visits each body of the module, an outer one before those in it, with the
/// bytes that are live around it. Stops if `visit` fails.
mlir::LogicalResult forEachBody(
    BudgetModel &model,
    llvm::function_ref<mlir::LogicalResult(mlir::Block &, int64_t)> visit);

} // namespace snug

#endif // SNUG_PASSES_BUDGET_FORECAST_H
