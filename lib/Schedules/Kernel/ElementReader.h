//===- ElementReader.h - Compute any element of a fused body ----*- C++ -*-===//
// Emits the scalar code for one element of one tensor by following its ops back
// to the kernel's inputs. Views only change the index, so they cost no memory.
// This is all of fusion: a schedule says which elements it wants, and when.
//===----------------------------------------------------------------------===//

#ifndef SNUG_LIB_SCHEDULES_KERNEL_ELEMENTREADER_H
#define SNUG_LIB_SCHEDULES_KERNEL_ELEMENTREADER_H

#include "KernelBuffers.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "snug/Analysis/Index/ElementIndex.h"

namespace snug {

/// A window of up to this many elements is unrolled, so that its index
/// arithmetic is constant.
constexpr int64_t maxUnrolledIterations = 9;

class ElementReader {
public:
  ElementReader(KernelBuilder &builder, KernelBuffers &buffers)
      : builder(builder), buffers(buffers) {}

  /// `index` must lie in the tensor.
  mlir::Value read(mlir::Value tensor, const Index &index);

  /// A scalar of the kernel's body that lies in no generic.
  mlir::Value getScalar(mlir::Value value);

  /// Makes `element` the answer for `tensor` at any index, until it is provided
  /// again: a schedule has computed the one element that readers can want.
  void provide(mlir::Value tensor, mlir::Value element) {
    provided[tensor] = element;
  }

  /// A value of the body of `op`, in the iteration `loops`. It must not depend
  /// on a running value.
  mlir::Value evaluate(mlir::linalg::GenericOp op, mlir::Value value,
                       const Index &loops);

  /// The element that the output of `op` starts from, in the iteration `loops`.
  mlir::Value readInitial(mlir::linalg::GenericOp op, unsigned output,
                          const Index &loops);

  /// What the scalar `body` yields for `arguments`.
  Values apply(mlir::Block &body, mlir::ValueRange arguments);

  /// Offsets known only at run time are clamped, to keep the slice in `whole`.
  Index getOffsets(mlir::OffsetSizeAndStrideOpInterface op, mlir::Value whole);

private:
  /// One run of a scalar body.
  struct Frame {
    mlir::linalg::GenericOp op;
    Index loops;
    mlir::IRMapping values;
  };

  mlir::Value compute(mlir::OpResult tensor, const Index &index);
  mlir::Value readGeneric(mlir::OpResult result, const Index &index);
  Values runIterations(const LoopNest &nest, const Index &index, Index loops,
                       mlir::ArrayRef<unsigned> serial, Values running);
  mlir::Value readPad(mlir::tensor::PadOp op, const Index &index);
  mlir::Value readConcat(mlir::tensor::ConcatOp op, const Index &index);
  mlir::Value readSlice(mlir::tensor::ExtractSliceOp op, const Index &index);
  mlir::Value readInsertion(mlir::tensor::InsertSliceOp op, const Index &index);
  mlir::Value readPiece(mlir::Value piece, Index index, mlir::Value isInside,
                        mlir::Value otherwise);

  mlir::Value getScalar(mlir::Value value, Frame &frame);
  void emitScalarOp(mlir::Operation *op, Frame &frame);
  std::optional<IndexExpr> matchIndex(mlir::Value value, const Frame &frame);
  IndexExpr getIndex(mlir::Value value, int64_t extent, Frame &frame);

  KernelBuilder &builder;
  KernelBuffers &buffers;
  llvm::DenseMap<mlir::Value, mlir::Value> provided;
  llvm::DenseMap<mlir::Value, std::map<Index, mlir::Value>> known;
};

} // namespace snug

#endif // SNUG_LIB_SCHEDULES_KERNEL_ELEMENTREADER_H
