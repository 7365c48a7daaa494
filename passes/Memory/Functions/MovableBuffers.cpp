//===- MovableBuffers.cpp - Choose the allocations that join an arena -----===//

#include "PlanFunction.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "snug/Analysis/Buffers/Forwarding.h"
#include "snug/Dialect/Snug.h"
#include "snug/Dialect/StaticLayout.h"

using namespace mlir;
using namespace snug;

namespace {
struct ElementLayout {
  uint64_t sizeBytes = 0;
  uint64_t alignmentBytes = 1;
};
} // namespace

/// Enough for any data layout: LLVM pads odd integers and vectors, as in an
/// array of them, which `DataLayout::getTypeSize` does not always count.
static std::optional<ElementLayout> getElementLayout(Type type) {
  if (type.isIntOrIndexOrFloat()) {
    uint64_t sizeBytes =
        llvm::PowerOf2Ceil(std::max<uint64_t>(getElementBytes(type), 1));
    return ElementLayout{sizeBytes, sizeBytes};
  }
  if (auto complex = dyn_cast<ComplexType>(type)) {
    std::optional<ElementLayout> part =
        getElementLayout(complex.getElementType());
    return ElementLayout{2 * part->sizeBytes, part->alignmentBytes};
  }
  auto vector = dyn_cast<VectorType>(type);
  if (!vector || vector.isScalable() ||
      !vector.getElementType().isIntOrIndexOrFloat() ||
      !llvm::isUInt<32>(getSizeBytes(vector).value_or(UINT64_MAX)))
    return std::nullopt;
  int64_t lanes = vector.getRank() == 0 ? 1 : vector.getShape().back();
  uint64_t rowBytes = llvm::PowerOf2Ceil(lanes) *
                      getElementLayout(vector.getElementType())->sizeBytes;
  return ElementLayout{vector.getNumElements() / lanes * rowBytes, rowBytes};
}

/// The most that the allocation promises, or that the elements of a view need.
static uint64_t getAlignmentBytes(MovableBuffer &buffer) {
  uint64_t alignmentBytes = buffer.alloc.getAlignment().value_or(1);
  for (Value holder : buffer.trace.holders) {
    if (std::optional<ElementLayout> element =
            getElementLayout(getElementTypeOrSelf(holder)))
      alignmentBytes = std::max(alignmentBytes, element->alignmentBytes);
  }
  return alignmentBytes;
}

/// Saturates. The layout has no negative number.
static uint64_t getSpanElements(MemRefType type, const StaticLayout &layout) {
  if (llvm::is_contained(type.getShape(), 0))
    return 1;
  uint64_t last = layout.offset;
  for (auto [extent, stride] : llvm::zip(type.getShape(), layout.strides))
    last = llvm::SaturatingMultiplyAdd<uint64_t>(extent - 1, stride, last);
  return llvm::SaturatingAdd<uint64_t>(last, 1);
}

static LogicalResult measure(MovableBuffer &buffer) {
  MemRefType type = buffer.alloc.getType();
  uint64_t spanElements = 1;
  if (type.getLayout().isIdentity()) {
    for (int64_t extent : type.getShape())
      spanElements = llvm::SaturatingMultiply<uint64_t>(spanElements, extent);
    // Even a buffer without elements needs an address inside the arena.
    spanElements = std::max<uint64_t>(spanElements, 1);
  } else {
    spanElements = getSpanElements(type, *getStaticLayout(type));
  }
  buffer.sizeBytes = llvm::SaturatingMultiply(
      spanElements, getElementLayout(type.getElementType())->sizeBytes);
  if (!llvm::isUInt<63>(buffer.sizeBytes))
    return emitError(buffer.alloc.getLoc())
           << type << " takes 2^63 bytes or more";
  buffer.spanElements = spanElements;
  buffer.alignmentBytes = getAlignmentBytes(buffer);
  return success();
}

static bool hasPlainStrides(MemRefType type) {
  SmallVector<int64_t> strides;
  int64_t offset = 0;
  // The marker of a dynamic number is negative too.
  return succeeded(type.getStridesAndOffset(strides, offset)) && offset >= 0 &&
         llvm::all_of(strides, [](int64_t stride) { return stride >= 0; });
}

static std::optional<std::string> findObstacleInType(memref::AllocOp alloc) {
  MemRefType type = alloc.getType();
  if (!type.hasStaticShape())
    return "it has a dynamic size";
  if (!getElementLayout(type.getElementType()))
    return "the size of its elements is not known";
  if (!type.getLayout().isIdentity() && !hasPlainStrides(type))
    return "its layout is not one of static, non-negative strides";
  uint64_t alignmentBytes = alloc.getAlignment().value_or(0);
  if (alignmentBytes != 0 && !llvm::isPowerOf2_64(alignmentBytes))
    return "its alignment is not a power of two";
  return std::nullopt;
}

static std::optional<std::string> findObstacleInPlace(memref::AllocOp alloc,
                                                      Operation *function) {
  for (Operation *op = alloc->getParentOp(); op != function;
       op = op->getParentOp()) {
    if (op->hasTrait<OpTrait::HasParallelRegion>() ||
        isa<affine::AffineParallelOp>(op))
      return "it is allocated in a parallel loop";
    if (getRegionOrder(op) != RegionOrder::Sequential)
      return ("it is allocated in '" + op->getName().getStringRef() +
              "', which may run its region several times at once")
          .str();
  }
  return std::nullopt;
}

/// Then no callee can have freed it first.
static bool isAlwaysFreedByItsFunction(memref::AllocOp alloc) {
  return llvm::any_of(alloc->getUsers(), [&](Operation *user) {
    return isa<memref::DeallocOp>(user) &&
           user->getBlock() == alloc->getBlock();
  });
}

static Escape findEscape(MovableBuffer &buffer) {
  const BufferTrace &trace = buffer.trace;
  if (trace.escape)
    return trace.escape;
  if (!trace.returns.empty())
    return {trace.returns.front()->getOwner(), "it is returned"};
  if (trace.freeingCall && !isAlwaysFreedByItsFunction(buffer.alloc))
    return {trace.freeingCall, "a callee may free it"};

  // These may need their addresses compared with the arena's.
  auto isInOtherSpace = [&](Value memref) {
    return cast<BaseMemRefType>(memref.getType()).getMemorySpace() !=
           buffer.alloc.getType().getMemorySpace();
  };
  for (OpOperand *freed : trace.deallocations)
    if (isInOtherSpace(freed->get()))
      return {freed->getOwner(), "it is freed in another memory space"};
  for (Value holder : trace.holders)
    if (isInOtherSpace(holder) && !holder.getDefiningOp<ViewLikeOpInterface>())
      return {trace.sources.at(holder).front()->getOwner(),
              "it is passed on in another memory space"};
  return {};
}

InFlightDiagnostic snug::explainUnplanned(memref::AllocOp alloc,
                                          const Twine &reason) {
  return emitRemark(alloc.getLoc(), "buffer is not planned: " + reason);
}

FailureOr<std::vector<MovableBuffer>>
snug::findMovableBuffers(func::FuncOp function, BufferFlow &flow) {
  SmallVector<memref::AllocOp> allocs;
  function.walk([&](memref::AllocOp alloc) {
    if (alloc->getParentOfType<FunctionOpInterface>() == function)
      allocs.push_back(alloc);
  });

  std::vector<MovableBuffer> buffers;
  for (memref::AllocOp alloc : allocs) {
    std::optional<std::string> obstacle = findObstacleInType(alloc);
    if (!obstacle)
      obstacle = findObstacleInPlace(alloc, function);
    if (obstacle) {
      explainUnplanned(alloc, *obstacle);
      continue;
    }
    MovableBuffer buffer;
    buffer.alloc = alloc;
    buffer.trace = flow.trace(alloc);
    if (Escape escape = findEscape(buffer)) {
      if (!isArena(alloc))
        explainUnplanned(alloc, "it escapes, since " + escape.reason)
                .attachNote(escape.op->getLoc())
            << "through this '" << escape.op->getName() << "'";
      continue;
    }
    if (failed(measure(buffer)))
      return failure();
    buffer.alignmentBytes = std::max(
        buffer.alignmentBytes, flow.findDeclaredAlignmentBytes(buffer.trace));
    buffers.push_back(std::move(buffer));
  }
  return buffers;
}
