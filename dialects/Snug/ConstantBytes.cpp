//===- ConstantBytes.cpp - The bytes of a constant attribute --------------===//

#include "snug/Dialect/ConstantBytes.h"

#include "mlir/IR/DialectResourceBlobManager.h"
#include "snug/Dialect/MappedBytes.h"
#include "llvm/Support/xxhash.h"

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

/// Weights are read this much at a time, and their pages then released.
constexpr size_t chunkBytes = 4 << 20;

uint64_t snug::hashConstant(ElementsAttr value) {
  std::vector<char> storage;
  ArrayRef<char> bytes =
      getConstantBytes(value, storage).value_or(ArrayRef<char>());
  llvm::hash_code hash(0);
  for (; !bytes.empty();
       bytes = bytes.drop_front(std::min(chunkBytes, bytes.size()))) {
    ArrayRef<char> chunk = bytes.take_front(chunkBytes);
    hash = llvm::hash_combine(
        hash, llvm::xxh3_64bits(StringRef(chunk.data(), chunk.size())));
    releasePages(value.getContext(), chunk);
  }
  return hash;
}

bool snug::haveEqualBytes(ElementsAttr left, ElementsAttr right) {
  if (left == right)
    return true;
  std::vector<char> leftStorage, rightStorage;
  auto leftBytes = getConstantBytes(left, leftStorage);
  auto rightBytes = getConstantBytes(right, rightStorage);
  bool isEqual =
      leftBytes && rightBytes && leftBytes->size() == rightBytes->size();
  for (size_t start = 0; isEqual && start < leftBytes->size();
       start += chunkBytes) {
    ArrayRef<char> a = leftBytes->drop_front(start).take_front(chunkBytes);
    ArrayRef<char> b = rightBytes->drop_front(start).take_front(chunkBytes);
    isEqual = a == b;
    releasePages(left.getContext(), a);
    releasePages(left.getContext(), b);
  }
  return isEqual;
}
