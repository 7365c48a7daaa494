//===- Contents.h - What candidates are given, and must give ----*- C++ -*-===//

#ifndef SNUG_LIB_TUNING_CONTENTS_H
#define SNUG_LIB_TUNING_CONTENTS_H

#include "snug/TensorIO/Array.h"
#include "snug/Tuning/Candidates.h"

namespace snug::tuning {

using Bytes = std::vector<std::byte>;

/// Signed values show more faults. Positive ones suit a kernel that takes roots
/// or logarithms, or that finds floats among the bits of integers.
enum class Signs : uint8_t { Mixed, Positive };

Bytes fillBinding(const format::Tensor &binding, const Fill &fill, Signs signs,
                  uint64_t seed);

/// The elements that are neither dirty, infinite nor NaN.
uint64_t countTelling(const format::Array &result);

/// Within the rounding that another order of summing brings.
bool agree(const format::Array &actual, const format::Array &expected,
           format::ElementType type);

} // namespace snug::tuning

#endif // SNUG_LIB_TUNING_CONTENTS_H
