//===- KernelBuffers.h - Loads and stores of a kernel -----------*- C++ -*-===//
// Schedules load and store single elements. Afterwards, the accesses of a block
// to four aligned neighbours become one vector access, so any schedule that
// unrolls along memory is vectorised, through any views. Types of other widths
// than 32 bits travel in 32-bit words, which every device can address.
//===----------------------------------------------------------------------===//

#ifndef SNUG_PASSES_SPIRV_KERNELBUFFERS_H
#define SNUG_PASSES_SPIRV_KERNELBUFFERS_H

#include "KernelBuilder.h"
#include "snug/Dialect/Snug.h"

namespace snug {

class KernelBuffers {
public:
  KernelBuffers(KernelBuilder &builder, mlir::gpu::GPUFuncOp function,
                KernelOp kernel);

  /// `operand` counts the kernel's inputs, then its outputs.
  mlir::Value load(unsigned operand, const Index &index);
  void store(unsigned operand, const Index &index, mlir::Value value);

  /// Whether two operands are the same elements, in the same order.
  bool coincide(unsigned left, unsigned right);

  /// Vectorises, and gives the function an argument for each way in which it
  /// sees a binding.
  void finish();

private:
  /// Four words that start at a multiple of 16 bytes, as one block sees them.
  struct Quad {
    unsigned binding;
    mlir::Value position;
    llvm::SmallVector<std::pair<mlir::Operation *, int64_t>, 4> lanes;
  };

  IndexExpr getPosition(unsigned operand, const Index &index) const;
  mlir::Value getView(unsigned binding, mlir::Type element);
  mlir::Value loadWord(unsigned binding, mlir::Type type,
                       const IndexExpr &position);
  void storeWord(unsigned binding, const IndexExpr &position, mlir::Value word);
  mlir::Value getShift(const IndexExpr &position, unsigned bits);
  void record(mlir::Operation *access, unsigned binding, mlir::Value view,
              const IndexExpr &position);
  void mergeLoads(const Quad &quad);
  void mergeStores(const Quad &quad);

  KernelBuilder &builder;
  mlir::gpu::GPUFuncOp function;
  KernelOp kernel;
  llvm::MapVector<std::pair<unsigned, mlir::Type>, mlir::BlockArgument> views;
  /// By kind of access, view, block and position.
  llvm::MapVector<
      std::tuple<mlir::OperationName, mlir::Value, mlir::Block *, mlir::Value>,
      Quad>
      quads;
  std::map<std::tuple<unsigned, bool, IndexExpr>, mlir::Value> loaded;
};

} // namespace snug

#endif // SNUG_PASSES_SPIRV_KERNELBUFFERS_H
