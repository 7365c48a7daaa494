//===- ConstantBytes.cpp - The bytes of a constant attribute --------------===//

#include "snug/Dialect/ConstantBytes.h"

#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

std::optional<ArrayRef<char>>
snug::getConstantBytes(ElementsAttr value, std::vector<char> &storage) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value)) {
    AsmResourceBlob *blob = resource.getRawHandle().getBlob();
    return blob ? std::optional(blob->getData()) : std::nullopt;
  }
  auto dense = dyn_cast<DenseIntOrFPElementsAttr>(value);
  if (!dense)
    return std::nullopt;
  storage.clear();
  if (dense.getElementType().isInteger(1))
    llvm::append_range(storage, dense.getValues<bool>());
  else if (dense.isSplat())
    for (int64_t left = dense.getNumElements(); left > 0; --left)
      llvm::append_range(storage, dense.getRawData());
  else
    return dense.getRawData();
  return ArrayRef(storage);
}
