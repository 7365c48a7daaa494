//===- FuzzNpy.cpp - The .npy reader, and conversion to each type ---------===//

#include "Fuzz.h"
#include "snug/TensorIO/Npy.h"
#include "snug/TensorIO/Tensors.h"

using namespace snug::format;

bool snug::test::fuzz(std::span<const std::byte> bytes) {
  Result<Array> array = parseNpy(bytes);
  if (!array.ok())
    return false;
  ensure(array->size() == countElements(array->shape));
  for (int type = 0; type <= static_cast<int>(ElementType::F64); ++type) {
    Tensor tensor{static_cast<ElementType>(type), array->shape};
    Result<std::vector<std::byte>> converted = toTensorBytes(*array, tensor);
    ensure(!converted.ok() || converted->size() == getTensorBytes(tensor));
  }
  return true;
}
