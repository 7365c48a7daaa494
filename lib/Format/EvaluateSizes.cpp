//===- EvaluateSizes.cpp - The sizes of one call --------------------------===//
// Operands come before their users, so one pass in order evaluates them all.
//===----------------------------------------------------------------------===//

#include "snug/Format/Sizes.h"

#include "snug/Support/Try.h"

#include <algorithm>

namespace snug::format {
namespace {

/// None if it overflows.
SizeValue divideDown(int64_t left, int64_t right) {
  if (right == 0)
    return 0;
  if (left == INT64_MIN && right == -1)
    return std::nullopt;
  return left / right - (left % right != 0 && (left < 0) != (right < 0));
}

/// None if it overflows.
SizeValue applyOperator(Size::Kind kind, int64_t left, int64_t right) {
  int64_t result = 0;
  switch (kind) {
  case Size::Kind::Add:
    return __builtin_add_overflow(left, right, &result) ? SizeValue() : result;
  case Size::Kind::Subtract:
    return __builtin_sub_overflow(left, right, &result) ? SizeValue() : result;
  case Size::Kind::Multiply:
    return __builtin_mul_overflow(left, right, &result) ? SizeValue() : result;
  case Size::Kind::FloorDivide:
    return divideDown(left, right);
  case Size::Kind::Min:
    return std::min(left, right);
  case Size::Kind::Max:
    return std::max(left, right);
  case Size::Kind::Less:
    return left < right;
  default:
    return left == right;
  }
}

/// `cause`, and the values of the named sizes that size `position` depends on.
Error blameSizes(const Entry &entry, std::span<const SizeValue> values,
                 size_t position, const std::string &cause) {
  std::vector<bool> isUsed(position + 1);
  isUsed[position] = true;
  for (size_t index = position; index > 0; --index)
    if (const Size &size = entry.sizes[index];
        isUsed[index] && hasOperands(size))
      isUsed[size.left] = isUsed[size.right] = true;
  std::string named;
  for (size_t index = 0; index <= position; ++index)
    if (isUsed[index] && isNamed(entry.sizes[index]))
      named += (named.empty() ? "" : ", ") + entry.sizes[index].name + " = " +
               std::to_string(*values[index]);
  return {named.empty() ? cause : cause + " (with " + named + ")"};
}

Status checkWithinBound(const Entry &entry, std::span<const SizeValue> values,
                        const Tensor &tensor) {
  for (size_t axis = 0; axis < tensor.sizes.size(); ++axis) {
    int32_t position = tensor.sizes[axis];
    if (position < 0 || !values[position])
      continue;
    int64_t value = *values[position];
    if (value < 0 || static_cast<uint64_t>(value) > tensor.shape[axis])
      return blameSizes(entry, values, position,
                        "the dimension " +
                            describeSizes(entry.sizes)[position] + " is " +
                            std::to_string(value) + ", outside its range 0.." +
                            std::to_string(tensor.shape[axis]));
  }
  return {};
}

} // namespace

bool isNamed(const Size &size) {
  return size.kind == Size::Kind::Input || size.kind == Size::Kind::Data;
}

bool hasOperands(const Size &size) {
  return !isNamed(size) && size.kind != Size::Kind::Constant;
}

uint64_t getSizesBytes(const Entry &entry) {
  return entry.sizes.size() * sizeof(int32_t);
}

int32_t toSizeWord(SizeValue value) {
  return std::clamp<int64_t>(value.value_or(0), INT32_MIN, INT32_MAX);
}

Status checkInRange(const Size &size, int64_t value) {
  if (size.lower <= value && value <= size.upper)
    return {};
  using std::to_string;
  std::string message = "size '" + size.name + "' is " + to_string(value) +
                        ", outside its range " + to_string(size.lower) + ".." +
                        to_string(size.upper);
  if (value < 0 || value > INT32_MAX)
    return Error{message};
  int64_t lower = std::min(size.lower, value);
  return Error{message + "; compile with --bounds=" + size.name + "=" +
               (lower > 0 ? to_string(lower) + ".." : "") +
               to_string(std::max(size.upper, value))};
}

Status evaluateSizes(const Entry &entry, std::span<SizeValue> values) {
  for (size_t position = 0; position < entry.sizes.size(); ++position) {
    const Size &size = entry.sizes[position];
    if (size.kind == Size::Kind::Constant)
      values[position] = size.lower;
    if (!hasOperands(size))
      continue;
    values[position].reset();
    if (!values[size.left] || !values[size.right])
      continue;
    values[position] =
        applyOperator(size.kind, *values[size.left], *values[size.right]);
    if (!values[position])
      return blameSizes(entry, values, position,
                        "the size " + describeSizes(entry.sizes)[position] +
                            " does not fit 64 bits");
  }
  for (const SizeCheck &check : entry.checks)
    if (values[check.size] == 0)
      return blameSizes(entry, values, check.size, check.message);
  for (const Tensor &result : entry.results)
    SNUG_TRY(checkWithinBound(entry, values, result));
  for (const Exposed &exposed : entry.exposed)
    SNUG_TRY(checkWithinBound(entry, values, exposed.tensor));
  return {};
}

} // namespace snug::format
