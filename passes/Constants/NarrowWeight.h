//===- NarrowWeight.h - One weight as codes and scales ----------*- C++ -*-===//

#ifndef SNUG_PASSES_CONSTANTS_NARROWWEIGHT_H
#define SNUG_PASSES_CONSTANTS_NARROWWEIGHT_H

#include "snug/Dialect/Snug.h"

namespace snug {

/// Stands for f16, among the bits of the integer formats.
constexpr unsigned halfBits = 16;

/// The elements of the constant that `NarrowWeight::createErrorSums` makes.
struct ErrorSums {
  double errorSquares, weightSquares, maxAbsoluteError;
};

class NarrowWeight {
public:
  /// Adds the recipes for the values and the scales of `weight`. Elements that
  /// differ in any of `channelDims` share no scale. f16 holds the weight times
  /// `2^exponent`.
  NarrowWeight(ConstantOp weight, unsigned bits,
               llvm::ArrayRef<unsigned> channelDims, mlir::SymbolTable &symbols,
               int exponent = 0);

  /// Once the codes are packed.
  uint64_t getStoredBytes();
  bool hasScales() const { return bits != halfBits; }

  /// Adds a recipe that compares what kernels will see with the weight.
  ConstantOp createErrorSums(mlir::SymbolTable &symbols);

  /// Makes the users of `load`, a load of the weight, widen the narrow form.
  void replace(LoadOp load);

private:
  using Builder = mlir::ImplicitLocOpBuilder;

  void chooseGroups(llvm::ArrayRef<unsigned> channelDims);
  ConstantOp addRecipe(mlir::SymbolTable &symbols, llvm::StringRef suffix,
                       llvm::function_ref<mlir::Value(Builder &)> build);
  mlir::Value createValues(Builder &builder);
  /// In f32.
  mlir::Value loadWidened(Builder &builder);

  ConstantOp weight, values, scales;
  unsigned bits;
  int exponent;
  /// The sizes of a group, and the only dimension that groups divide.
  llvm::SmallVector<int64_t> groups;
  unsigned groupDim = 0;
};

} // namespace snug

#endif // SNUG_PASSES_CONSTANTS_NARROWWEIGHT_H
