//===- MovableBuffers.cpp - Choose the allocations that join an arena -----===//

#include "PlanFunction.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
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

bool snug::isAllocation(Operation *op) {
  return isa<memref::AllocOp, gpu::AllocOp>(op);
}

ValueRange snug::getDynamicSizes(Operation *alloc) {
  if (auto onHost = dyn_cast<memref::AllocOp>(alloc))
    return onHost.getDynamicSizes();
  return cast<gpu::AllocOp>(alloc).getDynamicSizes();
}

static uint64_t getPromisedAlignmentBytes(Operation *alloc) {
  // What CUDA's and HIP's allocators give, and kernels may count on.
  constexpr uint64_t deviceAlignmentBytes = 256;
  auto onHost = dyn_cast<memref::AllocOp>(alloc);
  return onHost ? std::max<uint64_t>(onHost.getAlignment().value_or(1), 1)
                : deviceAlignmentBytes;
}

/// The most that the allocation promises, or that the elements of a view need.
static uint64_t getAlignmentBytes(MovableBuffer &buffer) {
  uint64_t alignmentBytes = getPromisedAlignmentBytes(buffer.alloc);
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

/// Saturates. Nothing if a dynamic size has no bound.
static std::optional<uint64_t> getSpanElements(const MovableBuffer &buffer,
                                               SizeBounds &bounds) {
  if (!buffer.type.getLayout().isIdentity())
    return getSpanElements(buffer.type, *getStaticLayout(buffer.type));
  uint64_t spanElements = 1;
  auto size = getDynamicSizes(buffer.alloc).begin();
  for (std::optional<int64_t> extent : buffer.type.getShape()) {
    if (ShapedType::isDynamic(*extent))
      extent = bounds.findUpperBound(*size++);
    if (!extent)
      return std::nullopt;
    spanElements = llvm::SaturatingMultiply<uint64_t>(
        spanElements, std::max<int64_t>(*extent, 0));
  }
  // Even a buffer without elements needs an address inside the arena.
  return std::max<uint64_t>(spanElements, 1);
}

static bool hasPlainStrides(MemRefType type) {
  SmallVector<int64_t> strides;
  int64_t offset = 0;
  // The marker of a dynamic number is negative too.
  return succeeded(type.getStridesAndOffset(strides, offset)) && offset >= 0 &&
         llvm::all_of(strides, [](int64_t stride) { return stride >= 0; });
}

static std::optional<std::string> findObstacleInOp(const MovableBuffer &buffer,
                                                   Region &scope) {
  MemRefType type = buffer.type;
  if (!getElementLayout(type.getElementType()))
    return "the size of its elements is not known";
  if (!type.getLayout().isIdentity() && !hasPlainStrides(type))
    return "its layout is not one of static, non-negative strides";
  if (!type.getLayout().isIdentity() && !type.hasStaticShape())
    return "it has a dynamic size and a layout";
  if (!llvm::isPowerOf2_64(getPromisedAlignmentBytes(buffer.alloc)))
    return "its alignment is not a power of two";
  auto onDevice = dyn_cast<gpu::AllocOp>(buffer.alloc);
  if (onDevice &&
      (onDevice.getAsyncToken() || !onDevice.getAsyncDependencies().empty()))
    return "it is allocated asynchronously";
  if (!isa<func::FuncOp>(scope.getParentOp()) &&
      (onDevice ||
       isa_and_present<gpu::AddressSpaceAttr>(type.getMemorySpace())))
    return "it is device memory, allocated in a parallel loop";
  return std::nullopt;
}

/// Fills in the size, if there is one worth planning.
static std::optional<std::string> measure(MovableBuffer &buffer,
                                          SizeBounds &bounds,
                                          const ArenaOptions &options) {
  std::optional<uint64_t> spanElements = getSpanElements(buffer, bounds);
  if (!spanElements)
    return "it has a dynamic size with no bound";
  buffer.spanElements = int64_t(*spanElements);
  buffer.sizeBytes = llvm::SaturatingMultiply(
      *spanElements, getElementLayout(buffer.type.getElementType())->sizeBytes);
  if (buffer.type.hasStaticShape())
    return std::nullopt;
  if (!llvm::isUInt<63>(buffer.sizeBytes))
    return "it has a dynamic size, whose bound is 2^63 bytes or more";
  if (options.isWasteful(buffer.sizeBytes))
    return "it has a dynamic size, whose bound is as much as " +
           std::to_string(buffer.sizeBytes) + " bytes";
  return std::nullopt;
}

/// Then no callee can have freed it first.
static bool isAlwaysFreedByItsFunction(Value buffer) {
  return llvm::any_of(buffer.getUsers(), [&](Operation *user) {
    return isa<memref::DeallocOp>(user) &&
           user->getBlock() == buffer.getParentBlock();
  });
}

Escape snug::findEscape(const BufferTrace &trace,
                        const llvm::SmallBitVector &placedResults) {
  if (trace.escape)
    return trace.escape;
  Value buffer = trace.holders.front();
  bool isOnDevice = buffer.getDefiningOp<gpu::AllocOp>();
  for (OpOperand *returned : trace.returns)
    if (isOnDevice || placedResults.empty() ||
        !placedResults[returned->getOperandNumber()])
      return {returned->getOwner(),
              isOnDevice || placedResults.empty()
                  ? "it is returned"
                  : "it is returned to a caller that cannot place it"};
  if (trace.freeingCall && !isAlwaysFreedByItsFunction(buffer))
    return {trace.freeingCall, "a callee may free it"};

  // These may need their addresses compared with the arena's.
  auto isInOtherSpace = [&](Value memref) {
    return cast<BaseMemRefType>(memref.getType()).getMemorySpace() !=
           cast<BaseMemRefType>(buffer.getType()).getMemorySpace();
  };
  for (OpOperand *freed : trace.deallocations) {
    if (isInOtherSpace(freed->get()))
      return {freed->getOwner(), "it is freed in another memory space"};
    if (isa<gpu::DeallocOp>(freed->getOwner()) != isOnDevice ||
        (isOnDevice && freed->get() != buffer))
      return {freed->getOwner(), "device memory is freed under another name"};
  }
  for (Value holder : trace.holders)
    if (isInOtherSpace(holder) && !holder.getDefiningOp<ViewLikeOpInterface>())
      return {trace.sources.at(holder).front()->getOwner(),
              "it is passed on in another memory space"};
  return {};
}

/// An allocation that has no scope is explained once, with its function's.
static SmallVector<Operation *> findAllocations(Region &region,
                                                Operation *function,
                                                SizeBounds &bounds,
                                                ModulePlanning &planning) {
  SmallVector<Operation *> allocs;
  region.walk([&](Operation *op) {
    if (!isAllocation(op) ||
        op->getParentOfType<FunctionOpInterface>() != function)
      return;
    Scope scope = findScope(op, bounds);
    if (scope.region == &region)
      allocs.push_back(op);
    else if (!scope.region && region.getParentOp() == function)
      planning.explainUnplanned(op->getLoc(), scope.obstacle);
  });
  return allocs;
}

FailureOr<std::vector<MovableBuffer>>
snug::findMovableBuffers(Region &region, const FunctionRole &role,
                         SizeBounds &bounds, ModulePlanning &planning) {
  std::vector<MovableBuffer> buffers;
  for (Operation *alloc :
       findAllocations(region, role.function, bounds, planning)) {
    MovableBuffer buffer;
    buffer.alloc = alloc;
    buffer.type = cast<MemRefType>(alloc->getResult(0).getType());
    std::optional<std::string> obstacle = findObstacleInOp(buffer, region);
    if (!obstacle)
      obstacle = measure(buffer, bounds, planning.options);
    if (obstacle) {
      planning.explainUnplanned(alloc->getLoc(), *obstacle);
      continue;
    }
    buffer.trace = planning.flow.trace(alloc->getResult(0));
    if (Escape escape = findEscape(buffer.trace, role.placedResults)) {
      if (!isArena(alloc) || !planning.options.mayKeepHeap())
        planning.explainUnplanned(alloc->getLoc(),
                                  "it escapes, since " + escape.reason)
                .attachNote(escape.op->getLoc())
            << "through this '" << escape.op->getName() << "'";
      continue;
    }
    if (!llvm::isUInt<63>(buffer.sizeBytes))
      return emitError(alloc->getLoc())
             << buffer.type << " takes 2^63 bytes or more";
    buffer.alignmentBytes =
        std::max(getAlignmentBytes(buffer),
                 planning.flow.findDeclaredAlignmentBytes(buffer.trace));
    buffers.push_back(std::move(buffer));
  }
  return buffers;
}
