//===- Codes.h - Factors that come from bytes -------------------*- C++ -*-===//

#ifndef SNUG_LIB_SCHEDULES_KERNEL_CODES_H
#define SNUG_LIB_SCHEDULES_KERNEL_CODES_H

#include "KernelBuilder.h"

#include "snug/Analysis/Index/Reductions.h"

namespace snug {

/// A 32-bit word of one of a kernel's inputs.
struct StoredWord {
  mlir::BlockArgument input;
  int64_t position;
};

/// The words that the element at the constant `index` is made from, by views
/// and elementwise work; else nothing.
llvm::SmallVector<StoredWord> findStoredWords(mlir::Value tensor,
                                              const Index &index);

/// The words that the element at the constant `index` is made from, those of
/// its codes first. Empty unless those are bytes, and the ops between are
/// known.
llvm::SmallVector<StoredWord> findCodeWords(mlir::Value tensor,
                                            const Index &index);

enum class ByteSign : uint8_t { Signed, Unsigned };

/// How `factor`, of the body of a generic, was extended from a byte, if it was.
std::optional<ByteSign> findByteSign(mlir::Value factor);

/// A word with the low bytes of four emitted values, the first lowest. If they
/// were taken from one word, it is that.
mlir::Value packBytes(KernelBuilder &builder, mlir::ValueRange values);

mlir::Value createByteDot(KernelBuilder &builder, mlir::Value left,
                          ByteSign leftSign, mlir::Value right,
                          ByteSign rightSign);

/// If each of the emitted `factors` is a code times one scale, replaces them by
/// the codes and returns that scale.
mlir::Value takeOutScale(llvm::MutableArrayRef<mlir::Value> factors);

} // namespace snug

#endif // SNUG_LIB_SCHEDULES_KERNEL_CODES_H
