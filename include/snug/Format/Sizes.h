//===- Sizes.h - The values and formulas of run-time sizes ------*- C++ -*-===//
// All of these take the sizes of an entry point that has been verified.
//===----------------------------------------------------------------------===//

#ifndef SNUG_FORMAT_SIZES_H
#define SNUG_FORMAT_SIZES_H

#include "snug/Format/Program.h"
#include "snug/Support/Result.h"

#include <optional>
#include <span>

namespace snug::format {

/// `Input` and `Data`.
bool isNamed(const Size &size);
bool hasOperands(const Size &size);

/// What the host writes at `Entry::sizesOffsetBytes`.
uint64_t getSizesBytes(const Entry &entry);

/// None while it depends on a named size that is not known.
using SizeValue = std::optional<int64_t>;

/// As kernels get it. They read no size that may pass 32 bits, though a check
/// may use one.
int32_t toSizeWord(SizeValue value);

/// Fails with the `--bounds` flag that would allow `value`.
Status checkInRange(const Size &size, int64_t value);

/// `values` has a place for each size, and holds the named ones. Fills in the
/// rest, and fails on an overflow, a check that does not hold, or a dimension
/// past its bound. Allocates only to fail.
Status evaluateSizes(const Entry &entry, std::span<SizeValue> values);

/// A formula for each size, such as `(n + 1) / 2`. Long ones have parts left
/// out as `...`.
std::vector<std::string> describeSizes(std::span<const Size> sizes);

/// `1x{n}x3`, as `--shapes` spells it, from the formulas of its entry point.
std::string describeShape(const Tensor &tensor,
                          std::span<const std::string> formulas);

} // namespace snug::format

#endif // SNUG_FORMAT_SIZES_H
