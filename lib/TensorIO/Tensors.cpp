//===- Tensors.cpp - Sizes and names of tensor types ----------------------===//

#include "snug/TensorIO/Tensors.h"

#include "snug/Support/Sizes.h"

namespace snug::format {
namespace {

struct ElementTraits {
  std::string_view name;
  uint64_t sizeBytes;
};

/// In the order of `ElementType`.
constexpr auto elementTraits = std::to_array<ElementTraits>({{"i1", 1},
                                                             {"i8", 1},
                                                             {"i16", 2},
                                                             {"i32", 4},
                                                             {"i64", 8},
                                                             {"f16", 2},
                                                             {"bf16", 2},
                                                             {"f32", 4},
                                                             {"f64", 8}});
static_assert(elementTraits.size() ==
              static_cast<size_t>(ElementType::F64) + 1);

} // namespace

uint64_t getElementBytes(ElementType type) {
  return elementTraits[static_cast<size_t>(type)].sizeBytes;
}

std::string_view getElementName(ElementType type) {
  return elementTraits[static_cast<size_t>(type)].name;
}

std::string describeElementType(const Tensor &tensor) {
  return (tensor.isUnsigned ? "u" : "") +
         std::string(getElementName(tensor.type));
}

uint64_t countElements(std::span<const uint64_t> shape) {
  uint64_t count = 1;
  for (uint64_t extent : shape)
    count = multiplySaturating(count, extent);
  return count;
}

uint64_t getTensorBytes(const Tensor &tensor) {
  return multiplySaturating(countElements(tensor.shape),
                            getElementBytes(tensor.type));
}

std::string describeShape(std::span<const uint64_t> shape) {
  std::string text;
  for (uint64_t extent : shape)
    text += (text.empty() ? "" : "x") + std::to_string(extent);
  return text.empty() ? "scalar" : text;
}

} // namespace snug::format
