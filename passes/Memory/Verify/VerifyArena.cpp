//===- VerifyArena.cpp - Find the buffers, and check where they lie -------===//

#include "Verify.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/AlignmentAttrInterface.h"
#include "snug/Dialect/Snug.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace snug::verify;

Diagnostic &snug::verify::operator<<(Diagnostic &diagnostic, ByteRange bytes) {
  return diagnostic << "[" << bytes.begin << ", " << bytes.end << ")";
}

void snug::verify::reportOverlap(Operation *op, const Buffer &intruder,
                                 const Buffer &victim, Operation *laterUse) {
  InFlightDiagnostic diagnostic = emitError(op->getLoc());
  diagnostic << "uses a buffer at bytes " << intruder.bytes
             << ", which overlaps a live buffer";
  diagnostic.attachNote(victim.view.getLoc())
      << "the live buffer is at bytes " << victim.bytes;
  if (laterUse != op)
    diagnostic.attachNote(laterUse->getLoc()) << "it is used again here";
}

Value snug::verify::getViewedMemRef(OpResult result) {
  Operation *op = result.getOwner();
  if (!isa<BaseMemRefType>(result.getType()))
    return nullptr;
  if (auto view = dyn_cast<ViewLikeOpInterface>(op))
    return view.getViewSource();
  if (isa<memref::DistinctObjectsOp>(op))
    return op->getOperand(result.getResultNumber());
  if (isa<memref::TransposeOp, memref::ExtractStridedMetadataOp>(op))
    return op->getOperand(0);
  return nullptr;
}

bool snug::verify::isAccess(OpOperand &operand) {
  Operation *op = operand.getOwner();
  if (!isa<BaseMemRefType>(operand.get().getType()))
    return false;
  if (auto view = dyn_cast<ViewLikeOpInterface>(op))
    return operand.get() != view.getViewSource();
  return !isa<memref::DeallocOp, bufferization::DeallocOp,
              memref::DistinctObjectsOp>(op) &&
         (op->getNumRegions() > 0 || !isMemoryEffectFree(op));
}

/// Bytes that are used directly, or viewed at offsets known only at run time,
/// are someone's own buffer.
static bool isViewedAsArena(memref::AllocOp alloc) {
  MemRefType type = alloc.getType();
  if (type.getRank() != 1 || !type.hasStaticShape() ||
      !type.getElementType().isInteger(8))
    return false;
  return llvm::all_of(alloc->getUses(), [](OpOperand &use) {
    Operation *user = use.getOwner();
    if (auto view = dyn_cast<memref::ViewOp>(user))
      return getConstantIntValue(view.getByteShift()) &&
             getStridedBytes(view, /*baseBytes=*/0);
    return isa<memref::DeallocOp, bufferization::DeallocOp,
               memref::ExtractAlignedPointerAsIndexOp,
               memref::ExtractStridedMetadataOp>(user);
  });
}

static LogicalResult checkAlignment(memref::ViewOp view, int64_t offsetBytes,
                                    int64_t alignmentBytes) {
  if (offsetBytes % alignmentBytes == 0)
    return success();
  return emitError(view.getLoc())
         << "buffer starts at byte " << offsetBytes
         << " of its arena, which is not a multiple of " << alignmentBytes;
}

static int64_t getElementAlignment(memref::ViewOp view) {
  return getElementSize(view.getType().getElementType(), view)
      .value_or(ElementSize())
      .alignmentBytes;
}

static LogicalResult checkBuffer(const Buffer &buffer, int64_t alignmentBytes) {
  auto view = buffer.view.getDefiningOp<memref::ViewOp>();
  auto arena = buffer.arena.getDefiningOp<memref::AllocOp>();
  int64_t arenaBytes = arena.getType().getDimSize(0);
  if (buffer.bytes.begin < 0 || buffer.bytes.end > arenaBytes) {
    InFlightDiagnostic diagnostic = emitError(view.getLoc());
    diagnostic << "buffer at bytes " << buffer.bytes << " leaves its arena";
    diagnostic.attachNote(arena.getLoc())
        << "the arena holds " << arenaBytes << " bytes";
    return diagnostic;
  }
  int64_t elementAlignment = getElementAlignment(view);
  if (std::optional<uint64_t> promised = arena.getAlignment();
      promised && *promised < uint64_t(elementAlignment)) {
    InFlightDiagnostic diagnostic = emitError(view.getLoc());
    diagnostic << "buffer needs an alignment of " << elementAlignment;
    diagnostic.attachNote(arena.getLoc())
        << "its arena is aligned to " << *promised;
    return diagnostic;
  }
  return checkAlignment(view, buffer.bytes.begin,
                        std::max(alignmentBytes, elementAlignment));
}

/// Upstream checks only the bounds that are attributes.
static LogicalResult checkSubView(memref::SubViewOp op) {
  for (auto [dimension, extent, offset, size, stride] :
       llvm::enumerate(op.getSourceType().getShape(), op.getMixedOffsets(),
                       op.getMixedSizes(), op.getMixedStrides())) {
    std::optional<int64_t> first = getConstantIntValue(offset);
    std::optional<int64_t> count = getConstantIntValue(size);
    std::optional<int64_t> step = getConstantIntValue(stride);
    if (ShapedType::isDynamic(extent) || !first || !count || !step ||
        *count <= 0)
      continue;
    int64_t last =
        llvm::checkedMulAdd(*count - 1, *step, *first).value_or(INT64_MAX);
    if (std::min(*first, last) >= 0 && std::max(*first, last) < extent)
      continue;
    InFlightDiagnostic diagnostic = emitError(op.getLoc());
    diagnostic << "view of elements " << *first << " to " << last
               << " in dimension " << dimension << " leaves its buffer";
    diagnostic.attachNote(op.getSource().getLoc())
        << "that dimension has " << extent << " elements";
    return diagnostic;
  }
  return success();
}

/// Checks a view of a buffer, and moves `place` from its source to it.
static LogicalResult checkView(OpResult result, Place &place) {
  const Buffer &buffer = *place.buffer;
  if (auto subview = dyn_cast<memref::SubViewOp>(result.getOwner());
      subview && failed(checkSubView(subview)))
    return failure();
  if (auto view = dyn_cast<memref::ViewOp>(result.getOwner())) {
    std::optional<int64_t> shift = getConstantIntValue(view.getByteShift());
    place.baseBytes = shift && place.baseBytes
                          ? llvm::checkedAdd(*place.baseBytes, *shift)
                          : std::nullopt;
    // What is misaligned within its buffer is no fault of the plan.
    int64_t alignmentBytes = getElementAlignment(view);
    if (place.baseBytes && *place.baseBytes >= 0 &&
        (*place.baseBytes - buffer.bytes.begin) % alignmentBytes == 0 &&
        failed(checkAlignment(view, *place.baseBytes, alignmentBytes)))
      return failure();
  }
  // A base buffer has the type of one element, even if there is none.
  if (!place.baseBytes ||
      isa<memref::ExtractStridedMetadataOp>(result.getOwner()))
    return success();
  std::optional<StridedBytes> strided =
      getStridedBytes(result, *place.baseBytes);
  if (!strided || strided->span.empty() ||
      (strided->span.begin >= buffer.bytes.begin &&
       strided->span.end <= buffer.bytes.end))
    return success();
  InFlightDiagnostic diagnostic = emitError(result.getLoc());
  diagnostic << "view of bytes " << strided->span << " leaves its buffer";
  diagnostic.attachNote(buffer.view.getLoc())
      << "the buffer is at bytes " << buffer.bytes;
  return diagnostic;
}

/// An access that declares an alignment counts on its buffer to have that.
static LogicalResult checkAccess(Operation *op, const Buffer &buffer) {
  auto access = dyn_cast<AlignmentAttrOpInterface>(op);
  auto view = buffer.view.getDefiningOp<memref::ViewOp>();
  if (!access || !view)
    return success();
  return checkAlignment(view, buffer.bytes.begin,
                        int64_t(access.getMaybeAlign().valueOrOne().value()));
}

static LogicalResult addViews(Value whole, const Buffer &buffer, Plan &plan) {
  plan.places[whole] = {&buffer, buffer.bytes.begin};
  SmallVector<Value> worklist = {whole};
  while (!worklist.empty()) {
    Value source = worklist.pop_back_val();
    for (Operation *user : source.getUsers()) {
      if (failed(checkAccess(user, buffer)))
        return failure();
      for (OpResult result : user->getResults()) {
        if (getViewedMemRef(result) != source)
          continue;
        Place place = plan.places.lookup(source);
        if (failed(checkView(result, place)))
          return failure();
        if (plan.places.try_emplace(result, place).second)
          worklist.push_back(result);
      }
    }
  }
  return success();
}

LogicalResult snug::verify::readPlan(func::FuncOp function,
                                     int64_t alignmentBytes, Plan &plan) {
  DenseSet<Value> arenas;
  for (auto alloc : function.front().getOps<memref::AllocOp>())
    if (isViewedAsArena(alloc))
      arenas.insert(alloc);
  bool isValid = true;
  function.walk([&](memref::ViewOp view) {
    if (!arenas.contains(view.getSource()))
      return;
    int64_t offsetBytes = *getConstantIntValue(view.getByteShift());
    plan.buffers.push_back(
        {view, view.getSource(), getStridedBytes(view, offsetBytes)->span});
    isValid &= succeeded(checkBuffer(plan.buffers.back(), alignmentBytes)) &&
               succeeded(addViews(view, plan.buffers.back(), plan));
  });
  DenseMap<Attribute, const Buffer *> states;
  function.walk([&](snug::LoadOp load) {
    if (!load.getIsState() || !isa<MemRefType>(load.getType()))
      return;
    const Buffer *&buffer = states[load.getSymbolAttr()];
    std::optional<StridedBytes> strided =
        getStridedBytes(load, /*baseBytes=*/0);
    if (!buffer && strided)
      buffer = &plan.buffers.emplace_back(Buffer{load, load, strided->span});
    isValid &= !buffer || succeeded(addViews(load, *buffer, plan));
  });
  return success(isValid);
}
