//===- KernelBuffers.h - Loads and stores of a kernel -----------*- C++ -*-===//
// Schedules load and store single elements. Afterwards, the accesses of a block
// to a run of aligned neighbours become one wide access, so any schedule that
// unrolls along memory is vectorised, through any views. Types of other widths
// than 32 bits travel in 32-bit words, which every device can address.
//
// The device checks no bounds. Each coordinate is proved to lie in its tensor
// by its range, or else is clamped.
//===----------------------------------------------------------------------===//

#ifndef SNUG_LIB_SCHEDULES_KERNEL_KERNELBUFFERS_H
#define SNUG_LIB_SCHEDULES_KERNEL_KERNELBUFFERS_H

#include "JoinedLoads.h"
#include "snug/Dialect/Snug.h"

namespace snug {

/// The words in one wide access. Lavapipe takes a vector apart and checks each
/// component's bounds, but moves an i64 at the price of one word.
inline int64_t getRunLength(const Target &target) {
  return target.tiling == Tiling::Cpu && target.hasInt64 ? 2 : 4;
}

/// Of the narrowest result. An invocation that stores whole words needs no
/// atomics.
int64_t countElementsInWord(mlir::Block &body);

/// Whether two operands are the same elements, in the same order.
bool coincide(KernelOp kernel, unsigned left, unsigned right);

class KernelBuffers {
public:
  KernelBuffers(KernelBuilder &builder, mlir::gpu::GPUFuncOp function,
                KernelOp kernel);

  /// `operand` counts the kernel's inputs, then its outputs.
  mlir::Value load(unsigned operand, const Index &index);
  void store(unsigned operand, const Index &index, mlir::Value value);

  /// The indices at which the first result has been stored.
  llvm::ArrayRef<Index> getFirstResultStores() const {
    return firstResultStores;
  }

  /// Vectorises, and gives the function an argument for each way in which it
  /// sees a binding.
  void finish();

private:
  /// The words of one wide access, as one block sees them.
  struct Run {
    unsigned binding;
    mlir::Value position;
    llvm::SmallVector<std::pair<mlir::Operation *, int64_t>, 4> lanes;
  };

  /// The two atomics that store a narrow element.
  struct FieldStore {
    mlir::Operation *clear, *set;
    /// In its word; -1 if that is known only at run time.
    int64_t place;
    unsigned binding;
    /// The element's bits in an i32, and its number in the binding.
    mlir::Value bits, position;
  };

  mlir::Value getView(unsigned binding, mlir::Type element);
  mlir::Value loadWord(unsigned binding, mlir::Type type,
                       const IndexExpr &position);
  void storeWord(unsigned binding, const IndexExpr &position, mlir::Value word);
  mlir::Value getShift(const IndexExpr &position, unsigned bits);
  void record(mlir::Operation *access, unsigned binding, mlir::Value view,
              const IndexExpr &position);
  mlir::Type getRunType(mlir::Type word);
  mlir::Value extractWord(mlir::Value run, int64_t lane, mlir::Type word);
  mlir::Value joinWords(const Values &words);
  void mergeLoads(const Run &run);
  void mergeStores(const Run &run);
  void mergeFields(llvm::ArrayRef<FieldStore> stores);
  void storeNarrow(const FieldStore &store, unsigned width);

  KernelBuilder &builder;
  mlir::gpu::GPUFuncOp function;
  KernelOp kernel;
  int64_t runLength;
  JoinedLoads joined;
  llvm::MapVector<std::pair<unsigned, mlir::Type>, mlir::BlockArgument> views;
  /// By kind of access, view, block and position.
  llvm::MapVector<
      std::tuple<mlir::OperationName, mlir::Value, mlir::Block *, mlir::Value>,
      Run>
      runs;
  /// By view, block, word and elements in a word.
  llvm::MapVector<std::tuple<mlir::Value, mlir::Block *, mlir::Value, unsigned>,
                  llvm::SmallVector<FieldStore, 4>>
      fields;
  std::map<std::tuple<unsigned, bool, IndexExpr>, mlir::Value> loaded;
  std::vector<Index> firstResultStores;
};

} // namespace snug

#endif // SNUG_LIB_SCHEDULES_KERNEL_KERNELBUFFERS_H
