//===- Rewrites.h - Rewrites that several stages use ------------*- C++ -*-===//

#ifndef SNUG_TRANSFORMS_REWRITES_H
#define SNUG_TRANSFORMS_REWRITES_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"
#include "snug/Dialect/Snug.h"

namespace snug {

class ArithValue;

/// Applies `patterns` and all folders, then merges equal ops.
void foldAndMerge(mlir::Operation *op, mlir::RewritePatternSet patterns);

mlir::Value createEmptyLike(mlir::OpBuilder &builder, mlir::Value tensor);

mlir::Value createLoad(mlir::OpBuilder &builder, mlir::Location location,
                       ConstantOp constant);

/// The elements of `tensor` in `shape`, through a collapse and an expansion.
mlir::Value createReshape(mlir::OpBuilder &builder, mlir::Location location,
                          mlir::Value tensor, llvm::ArrayRef<int64_t> shape);

/// A `tensor.extract_slice` or `tensor.insert_slice` at static offsets, with
/// unit strides.
template <typename Op, typename... Operands>
mlir::Value createSlice(mlir::OpBuilder &builder, mlir::Location location,
                        llvm::ArrayRef<int64_t> offsets,
                        llvm::ArrayRef<int64_t> sizes, Operands... operands) {
  auto fold = [&](llvm::ArrayRef<int64_t> values) {
    return mlir::getAsIndexOpFoldResult(builder.getContext(), values);
  };
  return Op::create(builder, location, operands..., fold(offsets), fold(sizes),
                    fold(llvm::SmallVector<int64_t>(sizes.size(), 1)));
}

/// A generic with a loop for each dimension of `shape`, and a map for each
/// input.
mlir::Value
createElementwise(mlir::ImplicitLocOpBuilder &builder,
                  llvm::ArrayRef<int64_t> shape, mlir::Type element,
                  mlir::ValueRange inputs,
                  llvm::SmallVector<mlir::AffineMap> maps,
                  llvm::function_ref<mlir::Value(mlir::ImplicitLocOpBuilder &,
                                                 mlir::ValueRange)>
                      compute);

/// Gives `op` one more input, and returns its element in the body.
mlir::BlockArgument appendInput(mlir::linalg::GenericOp op, mlir::Value input,
                                mlir::AffineMap map);

/// A generic whose elements are `compute` of those of `tensor`.
mlir::Value mapElements(mlir::ImplicitLocOpBuilder &builder, mlir::Value tensor,
                        mlir::Type element,
                        llvm::function_ref<ArithValue(ArithValue)> compute);

/// The row that `indices` lie in, each clamped as a kernel would.
mlir::Value createRowNumber(mlir::ImplicitLocOpBuilder &builder,
                            mlir::ValueRange indices,
                            llvm::ArrayRef<int64_t> extents);

/// Replaces `gather`, which is directly in a generic, by gathers from what its
/// tensor is made of, if that is a view or elementwise. Says whether it has.
bool moveGather(mlir::tensor::ExtractOp gather);

/// `tensor` with zeros after its elements along `axis`, up to `length`.
mlir::Value padWithZeros(mlir::ImplicitLocOpBuilder &builder,
                         mlir::Value tensor, unsigned axis, int64_t length);

/// The elements from `start` on along `axis`, of which there are `length`.
mlir::Value sliceAxis(mlir::ImplicitLocOpBuilder &builder, mlir::Value tensor,
                      unsigned axis, int64_t start, int64_t length);

/// Makes two dimensions of `axis`, of which the second has `inner` elements.
mlir::Value splitAxis(mlir::ImplicitLocOpBuilder &builder, mlir::Value tensor,
                      unsigned axis, int64_t inner);

/// Makes one dimension of `axis` and the next.
mlir::Value joinAxes(mlir::ImplicitLocOpBuilder &builder, mlir::Value tensor,
                     unsigned axis);

/// Gives each used result of a `linalg.generic` an op of its own, which keeps
/// only the other outputs that it depends on, as an argmax does on its maximum.
void separateResults(mlir::Block &block);

/// Gives the users of `op` the result of one op for each of `sizes`, which are
/// consecutive ranges of `loop`. Along a reduction each continues from the one
/// before; else their results are concatenated. `op` is left without users.
llvm::SmallVector<mlir::linalg::GenericOp>
splitLoop(mlir::linalg::GenericOp op, unsigned loop,
          llvm::ArrayRef<int64_t> sizes);

/// Erases the constants and states that nothing loads or stores.
void eraseUnusedSymbols(mlir::ModuleOp module);

/// Replaces `op` by its only block, on `arguments`.
void inlineBody(mlir::Operation *op, mlir::ValueRange arguments);

/// Replaces each `snug.temp` by its body, on empty tensors. Scratch then lives
/// from its first use to its last, as any buffer does.
void inlineScratchScopes(mlir::Operation *root);

} // namespace snug

#endif // SNUG_TRANSFORMS_REWRITES_H
