//===- FuzzSafetensors.cpp - The readers of safetensors and their index ---===//

#include "Fuzz.h"
#include "snug/Support/Hash.h"
#include "snug/TensorIO/Safetensors.h"
#include "snug/TensorIO/Tensors.h"

using namespace snug::format;

bool snug::test::fuzz(std::span<const std::byte> bytes) {
  Result<std::vector<Safetensor>> tensors = parseSafetensors(bytes);
  if (!tensors.ok())
    return parseSafetensorsIndex(bytes).ok();
  for (const Safetensor &tensor : *tensors) {
    snug::hashBytes(tensor.bytes); // ASan sees a range that leaves the file.
    if (std::optional<ElementType> type = tensor.getElementType())
      ensure(tensor.bytes.size() == getTensorBytes({*type, tensor.shape}));
  }
  return true;
}
