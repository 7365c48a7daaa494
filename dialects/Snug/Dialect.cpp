//===- Dialect.cpp - The snug dialect and its notion of size --------------===//

#include "snug/Dialect/Snug.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace snug;

#include "snug/Dialect/SnugDialect.cpp.inc"
#include "snug/Dialect/SnugEnums.cpp.inc"

namespace snug {
// NOLINTNEXTLINE(readability-identifier-naming): LLVM's hashing looks for it.
static llvm::hash_code hash_value(const Target &target) {
  return llvm::hash_value(target.name);
}
} // namespace snug

#define GET_ATTRDEF_CLASSES
#include "snug/Dialect/SnugAttributes.cpp.inc"

void SnugDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "snug/Dialect/SnugAttributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "snug/Dialect/SnugOps.cpp.inc"
      >();
}

bool snug::isConstantLoad(Operation *op) {
  return isa_and_present<LoadOp>(op) && !isStateLoad(op);
}

bool snug::isStateLoad(Operation *op) {
  auto load = dyn_cast_if_present<LoadOp>(op);
  return load && load.getIsState();
}

bool snug::isControlFlow(Operation *op) {
  return isa_and_present<LoopOp, BranchOp>(op);
}

bool snug::isCommand(Operation *op) {
  return isa_and_present<DispatchOp, UploadOp, FetchOp, SpillOp>(op);
}

uint64_t snug::getElementBytes(Type type) {
  // Kernels index with 32 bits, but the host's index is what is stored.
  if (type.isIndex())
    return sizeof(int64_t);
  return llvm::divideCeil(type.getIntOrFloatBitWidth(), 8);
}

std::optional<uint64_t> snug::getSizeBytes(ShapedType type) {
  if (llvm::is_contained(type.getShape(), 0))
    return 0;
  int64_t sizeBytes = getElementBytes(type.getElementType());
  for (int64_t extent : type.getShape())
    if (llvm::MulOverflow(sizeBytes, extent, sizeBytes))
      return std::nullopt;
  return sizeBytes;
}

Value snug::getRootBuffer(Value memref) {
  while (auto view = memref.getDefiningOp<ViewLikeOpInterface>()) {
    if (isa<memref::ViewOp>(view))
      break;
    memref = view.getViewSource();
  }
  return memref;
}
