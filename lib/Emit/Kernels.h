//===- Kernels.h - Put lowered kernels into the table -----------*- C++ -*-===//

#ifndef SNUG_LIB_EMIT_KERNELS_H
#define SNUG_LIB_EMIT_KERNELS_H

#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "snug/Format/Program.h"

namespace snug {

/// Serializes and validates `kernel`, appends it to the table, and raises the
/// table's requirements to its own.
mlir::LogicalResult addKernel(mlir::spirv::ModuleOp kernel,
                              uint32_t bindingCount, format::Program &table);

template <typename T>
void raiseTo(T &limit, std::type_identity_t<T> value) {
  limit = std::max(limit, value);
}

} // namespace snug

#endif // SNUG_LIB_EMIT_KERNELS_H
