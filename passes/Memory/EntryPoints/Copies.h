//===- Copies.h - Copies between the buffers of an entry point --*- C++ -*-===//

#ifndef SNUG_PASSES_MEMORY_ENTRYPOINTS_COPIES_H
#define SNUG_PASSES_MEMORY_ENTRYPOINTS_COPIES_H

#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "snug/Dialect/Snug.h"

namespace snug {

/// Whether two static views are the same elements of one buffer.
bool areSameView(mlir::Value left, mlir::Value right);

mlir::Value createBufferLike(mlir::OpBuilder &builder, mlir::Value shaped);

/// A new dense buffer, and a `memref.copy` of `source` into it.
mlir::Value createCopyOf(mlir::OpBuilder &builder, mlir::Value source);

/// The part of `buffer` that the static `slice` names, in the shape of `type`.
mlir::Value createSubview(mlir::OpBuilder &builder, mlir::Value buffer,
                          mlir::OffsetSizeAndStrideOpInterface slice,
                          mlir::RankedTensorType type);

/// Has bufferization put `tensor` in `buffer`, by a copy if need be.
void writeInto(mlir::OpBuilder &builder, mlir::Value buffer,
               mlir::Value tensor);

/// Erases the allocations, loads and views that nothing uses.
void eraseUnusedBuffers(mlir::func::FuncOp entry);

/// Copies each source to its target as if all were read before any is written.
void createParallelCopy(mlir::OpBuilder &builder, mlir::ValueRange sources,
                        mlir::ValueRange targets);

} // namespace snug

#endif // SNUG_PASSES_MEMORY_ENTRYPOINTS_COPIES_H
