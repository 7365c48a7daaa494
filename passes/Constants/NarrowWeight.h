//===- NarrowWeight.h - One weight as values and scales ---------*- C++ -*-===//

#ifndef SNUG_PASSES_CONSTANTS_NARROWWEIGHT_H
#define SNUG_PASSES_CONSTANTS_NARROWWEIGHT_H

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Dialect/Snug.h"

namespace snug {

enum class WeightFormat : uint8_t { F16, Int8, Int4 };

/// The elements of the constant that `NarrowWeight::createErrorSums` makes.
struct ErrorSums {
  double errorSquares, weightSquares, maxAbsoluteError;
};

class NarrowWeight {
public:
  /// Adds the recipes for the values and the scales of `weight`. Elements that
  /// differ in any of `channelDims` share no scale.
  NarrowWeight(ConstantOp weight, WeightFormat format,
               llvm::ArrayRef<unsigned> channelDims,
               mlir::SymbolTable &symbols);

  uint64_t getStoredBytes();
  bool hasScales() const { return format != WeightFormat::F16; }

  /// Adds a recipe that compares what kernels will see with the weight.
  ConstantOp createErrorSums(mlir::SymbolTable &symbols);

  /// Makes the users of `load`, a load of the weight, widen the narrow form.
  void replace(LoadOp load);

private:
  using Builder = mlir::ImplicitLocOpBuilder;

  void splitIntoGroups(llvm::ArrayRef<unsigned> channelDims);
  /// The dimensions `dims` of `shape`.
  mlir::RankedTensorType getType(llvm::ArrayRef<unsigned> dims,
                                 mlir::Type element) const;
  llvm::SmallVector<mlir::ReassociationIndices> getReassociation() const;

  ConstantOp addRecipe(mlir::SymbolTable &symbols, llvm::StringRef suffix,
                       llvm::function_ref<mlir::Value(Builder &)> build);
  mlir::Value loadInGroups(Builder &builder);
  mlir::Value createScales(Builder &builder);
  mlir::Value createValues(Builder &builder);

  /// `stored` has an element of the values and, if there are any, of the
  /// scales. `place` says which of a byte's values is meant.
  mlir::Value widenElement(Builder &builder, mlir::ValueRange stored,
                           mlir::Value place);
  llvm::SmallVector<mlir::Value> loadStored(Builder &builder);
  mlir::Value widenInGroups(Builder &builder, mlir::ValueRange stored);
  mlir::Value widen(Builder &builder, mlir::ValueRange stored);
  mlir::Value widenGathered(mlir::tensor::ExtractOp gather,
                            mlir::ValueRange stored);

  ConstantOp weight, values, scales;
  WeightFormat format;
  /// The weight's shape. With scales, `groupDim` has become three dimensions:
  /// the group, the byte in it, and the place in that byte.
  llvm::SmallVector<int64_t> shape;
  unsigned groupDim = 0;
  /// The dimensions of `shape` that each has.
  llvm::SmallVector<unsigned> allDims, valueDims, scaleDims;
};

} // namespace snug

#endif // SNUG_PASSES_CONSTANTS_NARROWWEIGHT_H
