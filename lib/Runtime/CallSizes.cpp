//===- CallSizes.cpp - An entry point's run-time sizes in a call ----------===//
// Kernels clamp a size from data to its range, so a call that passes it does no
// harm on the device. The host finds that out afterwards, and fails the call.
//===----------------------------------------------------------------------===//

#include "CallSizes.h"

#include "Script.h"
#include "snug/Support/Try.h"

#include <algorithm>

namespace snug::runtime {
namespace {

/// Of the commands before `end`.
uint32_t findLastStep(const format::Entry &entry, size_t end) {
  if (end == entry.commands.size())
    return UINT32_MAX;
  while (end-- > 0)
    if (std::optional<Step> step = getStep(entry.commands[end]))
      return step->number;
  return 0;
}

bool hasStaticExtents(const format::Tensor &tensor,
                      std::span<const uint64_t> shape) {
  if (shape.size() != tensor.shape.size())
    return false;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if ((tensor.sizes.empty() || tensor.sizes[axis] < 0) &&
        shape[axis] != tensor.shape[axis])
      return false;
  return true;
}

} // namespace

Shape toShape(std::span<const uint64_t> extents) {
  Shape shape{.rank = extents.size()};
  std::ranges::copy(extents, shape.extents.begin());
  return shape;
}

CallSizes::CallSizes(const format::Program &program, uint32_t entry)
    : program(program), entryIndex(entry), entry(program.entries[entry]),
      values(this->entry.sizes.size()), words(values.size()) {
  for (const format::Tensor &input : this->entry.inputs)
    inputShapes.push_back(input.shape);
}

Result<bool> CallSizes::setInputShape(uint32_t input,
                                      std::span<const uint64_t> shape) {
  const format::Tensor &tensor = entry.inputs[input];
  auto describe = [&] {
    return describeTensor(program, {Role::Input, entryIndex, input});
  };
  if (!hasStaticExtents(tensor, shape))
    return Error{
        describe() + " must have shape " +
        format::describeShape(tensor, format::describeSizes(entry.sizes)) +
        ", not " + format::describeShape(shape)};
  for (size_t axis = 0; axis < tensor.sizes.size(); ++axis) {
    if (tensor.sizes[axis] < 0)
      continue;
    if (Status fits =
            format::checkInRange(entry.sizes[tensor.sizes[axis]],
                                 std::min<uint64_t>(shape[axis], INT64_MAX));
        !fits.ok())
      return fits.error().within(describe());
  }
  bool isSame = std::ranges::equal(shape, inputShapes[input]);
  std::ranges::copy(shape, inputShapes[input].begin());
  return !isSame;
}

Result<Shape> CallSizes::getShape(TensorId id,
                                  const format::Tensor &tensor) const {
  if (id.role == Role::Input)
    return toShape(inputShapes[id.index]);
  Shape shape = toShape(tensor.shape);
  for (size_t axis = 0; axis < tensor.sizes.size(); ++axis) {
    if (tensor.sizes[axis] < 0)
      continue;
    format::SizeValue value = values[tensor.sizes[axis]];
    if (!value)
      return Error{describeTensor(program, id) +
                       " is not available; the call stopped before its shape "
                       "was known",
                   ErrorKind::NotAvailable};
    shape.extents[axis] = *value;
  }
  return shape;
}

Error CallSizes::refuseDisagreement(int32_t size, uint32_t input,
                                    size_t axis) const {
  auto describe = [&](size_t index, size_t dimension) {
    const std::string &name = entry.inputs[index].name;
    return std::to_string(inputShapes[index][dimension]) + " in dimension " +
           std::to_string(dimension) + " of input " +
           (name.empty() ? std::to_string(index) : "'" + name + "'");
  };
  auto findAxis = [&](const format::Tensor &tensor) -> size_t {
    return std::ranges::find(tensor.sizes, size) - tensor.sizes.begin();
  };
  auto first = std::ranges::find_if(entry.inputs, [&](const auto &tensor) {
    return findAxis(tensor) < tensor.sizes.size();
  });
  return {"size '" + entry.sizes[size].name + "' is " +
          describe(first - entry.inputs.begin(), findAxis(*first)) + ", but " +
          describe(input, axis)};
}

Status CallSizes::takeFromInputs() {
  std::ranges::fill(values, std::nullopt);
  for (uint32_t input = 0; input < entry.inputs.size(); ++input) {
    const std::vector<int32_t> &sizes = entry.inputs[input].sizes;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (sizes[axis] < 0)
        continue;
      auto extent = static_cast<int64_t>(inputShapes[input][axis]);
      if (values[sizes[axis]].value_or(extent) != extent)
        return refuseDisagreement(sizes[axis], input, axis);
      values[sizes[axis]] = extent;
    }
  }
  return {};
}

Status CallSizes::addContext(const Status &status) const {
  if (status.ok())
    return {};
  return status.error().within("cannot run '" + entry.name + "'");
}

Status CallSizes::evaluate() {
  SNUG_TRY(addContext(takeFromInputs()));
  return addContext(format::evaluateSizes(entry, values));
}

Status CallSizes::send(const ArenaMap &arena, Transfer &transfer) {
  if (words.empty())
    return {};
  std::ranges::transform(values, words.begin(), format::toSizeWord);
  Address start = arena.locate(entry.sizesOffsetBytes);
  SNUG_TRY(transfer.write(start.buffer, start.offsetBytes,
                          std::as_bytes(std::span(words))));
  return transfer.flush();
}

Status CallSizes::fetch(const ArenaMap &arena, Transfer &transfer,
                        size_t lastCommand) {
  uint32_t lastStep = findLastStep(entry, lastCommand);
  for (size_t position = 0; position < values.size(); ++position) {
    const format::Size &size = entry.sizes[position];
    if (size.kind != format::Size::Kind::Data || size.step > lastStep)
      continue;
    int32_t word = 0;
    Address start = arena.locate(size.offsetBytes);
    SNUG_TRY(transfer.read(start.buffer, start.offsetBytes,
                           std::as_writable_bytes(std::span(&word, 1))));
    values[position] = word;
  }
  return {};
}

Status CallSizes::evaluateData() {
  for (size_t position = 0; position < values.size(); ++position)
    if (const format::Size &size = entry.sizes[position];
        size.kind == format::Size::Kind::Data && values[position])
      SNUG_TRY(addContext(format::checkInRange(size, *values[position])));
  return addContext(format::evaluateSizes(entry, values));
}

} // namespace snug::runtime
