//===- Quantized.h - Codes, scales and zero points --------------*- C++ -*-===//

#ifndef SNUG_TRANSFORMS_QUANTIZED_H
#define SNUG_TRANSFORMS_QUANTIZED_H

#include "snug/Dialect/Snug.h"

#include "mlir/IR/BuiltinOps.h"

namespace snug {

/// How the codes along one axis of a tensor share bytes. They are cut into
/// planes of 8, 4, 2 or 1 bits, so that no field crosses a byte: 5 bits are a
/// plane of the low 4, then a plane of the high 1. Each plane ends on a byte.
struct CodePlanes {
  int64_t countBytes() const;

  /// From a byte for each code, to the planes.
  mlir::Value pack(mlir::ImplicitLocOpBuilder &builder,
                   mlir::Value codes) const;
  /// From the planes to an i32 for each code, in ops that loads compute.
  mlir::Value unpack(mlir::ImplicitLocOpBuilder &builder, mlir::Value planes,
                     bool isUnsigned) const;

  unsigned bits;
  unsigned axis;
  /// The codes along `axis`.
  int64_t length;
};

/// The map from an element to its group.
mlir::AffineMap getGroupMap(mlir::MLIRContext *context,
                            llvm::ArrayRef<int64_t> groups);

/// The scale and the zero point of each group of `op`, in f32, along a new last
/// dimension.
mlir::Value pairParameters(mlir::ImplicitLocOpBuilder &builder,
                           DequantizeOp op);

/// Replaces `op` by views and generics that its readers compute in their loads.
/// `codes` and `zeros` stand for its operands, and may have been unpacked.
void expandDequantize(DequantizeOp op, mlir::Value codes, mlir::Value zeros);

/// Replaces `op` by one generic, which no pass can cut.
void expandDequantizeForHost(DequantizeOp op);

/// Makes a gather from a constant that is widened in loads take what is stored,
/// so that the table can be split or streamed by rows.
void moveGathersToTables(mlir::Block &body);

/// Expands each `snug.dequantize` of the entry points, and packs the constant
/// codes and zero points that nothing else needs.
void packCodes(mlir::ModuleOp module);

} // namespace snug

#endif // SNUG_TRANSFORMS_QUANTIZED_H
