//===- VerifySizes.cpp - Check an entry point's run-time sizes ------------===//
// What depends on their values is left to `evaluateSizes`, at each call.
//===----------------------------------------------------------------------===//

#include "VerifyProgram.h"

#include "snug/Format/Sizes.h"
#include "snug/Support/Try.h"

#include <set>

namespace snug::format {
namespace {

using std::to_string;

Status verifySize(const Program &program, const Size &size, size_t position,
                  uint32_t arena) {
  if (hasOperands(size)) {
    if (size.left >= position || size.right >= position)
      return Error{"its operands do not come before it"};
    return {};
  }
  if (size.kind == Size::Kind::Constant)
    return size.lower == size.upper ? Status()
                                    : Error{"a constant has two values"};
  if (size.name.empty())
    return Error{"it has no name"};
  if (size.lower > size.upper)
    return Error{"its range ends before it starts"};
  if (size.kind == Size::Kind::Data)
    return verifyRange(program, {arena, size.offsetBytes, sizeof(int32_t)});
  if (size.lower < 0 || size.upper > INT32_MAX)
    return Error{"its range is not within 0.." + to_string(INT32_MAX)};
  return {};
}

Status verifyDimensions(const Entry &entry, const Tensor &tensor) {
  if (!tensor.sizes.empty() && tensor.sizes.size() != tensor.shape.size())
    return Error{"a tensor of rank " + to_string(tensor.shape.size()) +
                 " has " + to_string(tensor.sizes.size()) + " sizes"};
  for (int32_t position : tensor.sizes)
    if (position < -1 || position >= std::ssize(entry.sizes))
      return Error{"there is no size " + to_string(position)};
  return {};
}

/// The inputs' shapes must give each `Input` size, and take its whole range.
Status verifyInputSizes(const Entry &entry) {
  std::vector<bool> isGiven(entry.sizes.size());
  for (const Tensor &input : entry.inputs) {
    SNUG_TRY(verifyDimensions(entry, input));
    for (size_t axis = 0; axis < input.sizes.size(); ++axis) {
      if (input.sizes[axis] < 0)
        continue;
      const Size &size = entry.sizes[input.sizes[axis]];
      if (size.kind != Size::Kind::Input)
        return Error{"an input has size " + to_string(input.sizes[axis]) +
                     ", which is not for the caller to choose"};
      if (input.shape[axis] != static_cast<uint64_t>(size.upper))
        return Error{"an input has room for " + to_string(input.shape[axis]) +
                     " of size '" + size.name + "', whose bound is " +
                     to_string(size.upper)};
      isGiven[input.sizes[axis]] = true;
    }
  }
  std::set<std::string_view> names;
  for (size_t position = 0; position < entry.sizes.size(); ++position) {
    const Size &size = entry.sizes[position];
    if (size.kind != Size::Kind::Input)
      continue;
    if (!isGiven[position])
      return Error{"no input has size '" + size.name + "'"};
    if (!names.insert(size.name).second)
      return Error{"two sizes are named '" + size.name + "'"};
  }
  return {};
}

} // namespace

Status verifySizes(const Program &program, const Entry &entry, uint32_t arena) {
  for (size_t position = 0; position < entry.sizes.size(); ++position)
    SNUG_TRY(
        within("size " + to_string(position),
               verifySize(program, entry.sizes[position], position, arena)));
  SNUG_TRY(
      within("its sizes", verifyRange(program, {arena, entry.sizesOffsetBytes,
                                                getSizesBytes(entry)})));
  for (const SizeCheck &check : entry.checks)
    if (check.size >= entry.sizes.size())
      return Error{"there is no size " + to_string(check.size) + " to check"};
  for (const Tensor &result : entry.results)
    SNUG_TRY(verifyDimensions(entry, result));
  for (const Exposed &exposed : entry.exposed)
    SNUG_TRY(verifyDimensions(entry, exposed.tensor));
  return verifyInputSizes(entry);
}

} // namespace snug::format
