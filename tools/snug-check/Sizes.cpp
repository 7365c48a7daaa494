//===- Sizes.cpp - Run-time sizes on the CPU's side -----------------------===//
// The CPU's module is imported with the inputs' own sizes as its bounds. Its
// tensors then have nothing past a size, unless that comes from data, so the
// comparison shows where the real program lets such elements count.
//===----------------------------------------------------------------------===//

#include "Sizes.h"

#include "snug/Analysis/Entry/EntryTable.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/SizeAttributes.h"
#include "snug/Support/Try.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace snug::check {

std::vector<std::string>
narrowBounds(ArrayRef<std::string> bounds,
             const std::map<std::string, uint64_t> &values) {
  std::vector<std::string> narrowed;
  for (const std::string &bound : bounds)
    if (!values.contains(StringRef(bound).rsplit('=').first.str()))
      narrowed.push_back(bound);
  for (const auto &[name, value] : values)
    narrowed.push_back(llvm::formatv("{0}={1}..{1}", name, value));
  return narrowed;
}

FunctionSizes::FunctionSizes(func::FuncOp function) : function(function) {
  if (ArrayAttr sizes = attr::sizes.get(function))
    for (SizeAttr size : sizes.getAsRange<SizeAttr>())
      entry.sizes.push_back(convertToSize(size));
  for (const format::Size &size : entry.sizes)
    values.push_back(size.kind == format::Size::Kind::Input
                         ? format::SizeValue(size.upper)
                         : std::nullopt);
}

Status FunctionSizes::addHiddenInput(BytesList &inputs) {
  if (values.empty())
    return {};
  SNUG_TRY(format::evaluateSizes(entry, values));
  std::vector<int32_t> words(values.size());
  llvm::transform(values, words.begin(), format::toSizeWord);
  std::span<const std::byte> bytes = std::as_bytes(std::span(words));
  inputs.push_back(
      std::make_shared<std::vector<std::byte>>(bytes.begin(), bytes.end()));
  return {};
}

Status FunctionSizes::takeHiddenResults(ArrayRef<Bytes> results) {
  for (auto [index, bytes] : llvm::enumerate(results)) {
    DenseI32ArrayAttr held = getHeldSizes(function.getResultAttrDict(index));
    if (!held)
      continue;
    // The size from data comes first, and then some that follow from it.
    int32_t word = 0;
    std::memcpy(&word, bytes->data(), sizeof(word));
    if (Status fits = format::checkInRange(entry.sizes[held[0]], word);
        !fits.ok())
      return fits.error().within("on the CPU");
    values[held[0]] = word;
  }
  return format::evaluateSizes(entry, values);
}

DenseValue FunctionSizes::crop(Value value, DenseI32ArrayAttr dims,
                               const Bytes &bytes) const {
  format::Tensor bound = describeTensor(value.getType());
  if (!dims)
    return {bound.shape, bytes};
  std::vector<uint64_t> shape = bound.shape;
  for (auto [extent, size] : llvm::zip_equal(shape, dims.asArrayRef()))
    if (size >= 0)
      extent = std::clamp<int64_t>(*values[size], 0, extent);
  uint64_t elementBytes = format::getElementBytes(bound.type);
  auto dense = std::make_shared<std::vector<std::byte>>(
      format::countElements(shape) * elementBytes);
  for (uint64_t index = 0; index * elementBytes < dense->size(); ++index) {
    uint64_t rest = index, offsetBytes = 0, strideBytes = elementBytes;
    for (size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) {
      offsetBytes += rest % shape[axis] * strideBytes;
      strideBytes *= bound.shape[axis];
    }
    std::memcpy(&(*dense)[index * elementBytes], &(*bytes)[offsetBytes],
                elementBytes);
  }
  return {shape, dense};
}

} // namespace snug::check
