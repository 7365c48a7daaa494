//===- Tensors.h - Sizes and names of tensor types --------------*- C++ -*-===//

#ifndef SNUG_FORMAT_TENSORS_H
#define SNUG_FORMAT_TENSORS_H

#include "snug/Format/Program.h"

#include <span>
#include <string_view>

namespace snug::format {

uint64_t getElementBytes(ElementType type);

/// As MLIR spells it: `f32`.
std::string_view getElementName(ElementType type);

/// Both saturate at `overflowedBytes`.
uint64_t countElements(std::span<const uint64_t> shape);
uint64_t getTensorBytes(const Tensor &tensor);

/// `6x40`, or `scalar` for rank 0.
std::string describeShape(std::span<const uint64_t> shape);

} // namespace snug::format

#endif // SNUG_FORMAT_TENSORS_H
