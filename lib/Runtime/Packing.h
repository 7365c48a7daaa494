//===- Packing.h - Between dense bytes and a bound's strides ----*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_PACKING_H
#define SNUG_LIB_RUNTIME_PACKING_H

#include "Arena.h"

namespace snug::runtime {

/// The part of `tensor` that `shape` covers. No extent passes the tensor's own.
struct TensorPart {
  Address start;
  const format::Tensor &tensor;
  std::span<const uint64_t> shape;
};

/// The rest of the tensor gets poison if `poisonsRest`, and else any bytes.
/// Complete only after a `flush`.
Status writePart(Transfer &transfer, const TensorPart &part,
                 std::span<const std::byte> dense, bool poisonsRest);

Status readPart(Transfer &transfer, const TensorPart &part,
                std::span<std::byte> dense);

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_PACKING_H
