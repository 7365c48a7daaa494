//===- Compare.h - Compare a result with a reference ------------*- C++ -*-===//

#ifndef SNUG_TENSORIO_COMPARE_H
#define SNUG_TENSORIO_COMPARE_H

#include "snug/TensorIO/Array.h"

namespace snug::format {

enum class Shown : uint8_t { First, Worst };

/// Fails with the number of elements that differ, and one of them.
/// Integers and bools must have the same bits. A float may be off by
/// `tolerance` times the largest finite magnitude in `expected`; a NaN matches
/// only a NaN, and an infinity only itself. The arrays have the same shape, and
/// are both floats or else of the same width.
Status compareArrays(const Array &actual, const Array &expected,
                     double tolerance, Shown shown = Shown::First);

} // namespace snug::format

#endif // SNUG_TENSORIO_COMPARE_H
