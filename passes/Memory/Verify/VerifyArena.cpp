//===- VerifyArena.cpp - Find the buffers, and check where they lie -------===//

#include "Verify.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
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
  return !isa<memref::DeallocOp, bufferization::DeallocOp, gpu::DeallocOp,
              memref::DistinctObjectsOp>(op) &&
         (op->getNumRegions() > 0 || !isMemoryEffectFree(op));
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

namespace {
struct Arena {
  /// Stands for all values that are these bytes.
  Value bytes;
  std::optional<uint64_t> alignmentBytes;
};

class PlanReader {
public:
  PlanReader(func::FuncOp function, int64_t alignmentBytes,
             SymbolTableCollection &symbols, Plan &plan)
      : function(function), leastAlignmentBytes(alignmentBytes),
        symbols(symbols), plan(plan), limits(function) {}

  LogicalResult read();

private:
  bool isViewedAsArena(Value bytes);
  void findArenas();
  LogicalResult checkAligned(const Buffer &buffer, int64_t alignmentBytes);
  LogicalResult checkBuffer(const Buffer &buffer);
  LogicalResult checkAccess(OpOperand &use, const Buffer &buffer);
  LogicalResult addSlice(memref::ViewOp slice, const Spread &spread,
                         const Buffer &buffer);
  LogicalResult addViews(Value whole, const Buffer &buffer);
  LogicalResult addBuffer(memref::ViewOp view, Value arena);
  LogicalResult addStates();

  func::FuncOp function;
  int64_t leastAlignmentBytes;
  SymbolTableCollection &symbols;
  Plan &plan;
  Limits limits;
  DenseMap<Value, Arena> arenas;
  /// The regions that may still hold views of an arena.
  SmallVector<Region *> unread;
};
} // namespace

/// Bytes that are used directly, or viewed at offsets known only at run time,
/// are someone's own buffer.
bool PlanReader::isViewedAsArena(Value bytes) {
  auto type = dyn_cast<MemRefType>(bytes.getType());
  if (!type || type.getRank() != 1 || !type.hasStaticShape() ||
      !type.getElementType().isInteger(8))
    return false;
  return llvm::all_of(bytes.getUsers(), [&](Operation *user) {
    if (auto view = dyn_cast<memref::ViewOp>(user))
      return getConstantIntValue(view.getByteShift()) &&
             limits.findSizeBytes(view);
    return isa<memref::DeallocOp, bufferization::DeallocOp, gpu::DeallocOp,
               memref::ExtractAlignedPointerAsIndexOp,
               memref::ExtractStridedMetadataOp>(user);
  });
}

static std::optional<uint64_t> getDeclaredAlignment(func::FuncOp function,
                                                    unsigned position) {
  auto declared =
      function.getArgAttrOfType<IntegerAttr>(position, "llvm.align");
  if (!declared || !declared.getValue().isPowerOf2())
    return std::nullopt;
  return declared.getValue().getLimitedValue(INT64_MAX);
}

void PlanReader::findArenas() {
  auto consider = [&](Value bytes, std::optional<uint64_t> alignmentBytes) {
    return isViewedAsArena(bytes) &&
           arenas.insert({bytes, {bytes, alignmentBytes}}).second;
  };
  for (BlockArgument argument : function.getArguments())
    if (auto declared = getDeclaredAlignment(function, argument.getArgNumber()))
      consider(argument, declared);
  for (auto alloc : function.front().getOps<memref::AllocOp>())
    consider(alloc, alloc.getAlignment());
  for (auto alloc : function.front().getOps<gpu::AllocOp>())
    consider(alloc.getMemref(), std::nullopt);
  for (auto read : function.front().getOps<memref::GetGlobalOp>()) {
    auto global = symbols.lookupNearestSymbolFrom<memref::GlobalOp>(
        read, read.getNameAttr());
    if (global.isPrivate() && global.isUninitialized() &&
        consider(read, global.getAlignment()))
      arenas[read].bytes = plan.globals.try_emplace(global, read).first->second;
  }
}

LogicalResult PlanReader::checkAligned(const Buffer &buffer,
                                       int64_t alignmentBytes) {
  auto view = buffer.view.getDefiningOp<memref::ViewOp>();
  if (std::optional<uint64_t> promised = arenas[buffer.arena].alignmentBytes;
      promised && *promised < uint64_t(alignmentBytes)) {
    InFlightDiagnostic diagnostic = emitError(view.getLoc());
    diagnostic << "buffer needs an alignment of " << alignmentBytes;
    diagnostic.attachNote(buffer.arena.getLoc())
        << "its arena is aligned to " << *promised;
    return diagnostic;
  }
  return checkAlignment(view, buffer.bytes.begin,
                        std::max(leastAlignmentBytes, alignmentBytes));
}

LogicalResult PlanReader::checkBuffer(const Buffer &buffer) {
  auto view = buffer.view.getDefiningOp<memref::ViewOp>();
  int64_t arenaBytes = cast<MemRefType>(buffer.arena.getType()).getDimSize(0);
  if (buffer.bytes.begin < 0 || buffer.bytes.end > arenaBytes) {
    InFlightDiagnostic diagnostic = emitError(view.getLoc());
    diagnostic << "buffer at bytes " << buffer.bytes << " leaves its arena";
    diagnostic.attachNote(buffer.arena.getLoc())
        << "the arena holds " << arenaBytes << " bytes";
    return diagnostic;
  }
  if (std::optional<Spread> spread =
          readSpread(view, buffer.bytes.end - buffer.bytes.begin, limits);
      spread && failed(checkApart(view, *spread)))
    return failure();
  return checkAligned(buffer, getElementAlignment(view));
}

/// An access or a callee that declares an alignment counts on the buffer's.
LogicalResult PlanReader::checkAccess(OpOperand &use, const Buffer &buffer) {
  auto view = buffer.view.getDefiningOp<memref::ViewOp>();
  if (!view)
    return success();
  if (auto access = dyn_cast<AlignmentAttrOpInterface>(use.getOwner()))
    return checkAlignment(view, buffer.bytes.begin,
                          int64_t(access.getMaybeAlign().valueOrOne().value()));
  auto call = dyn_cast<func::CallOp>(use.getOwner());
  if (!call || use.get() != buffer.view)
    return success();
  auto callee =
      symbols.lookupNearestSymbolFrom<func::FuncOp>(call, call.getCalleeAttr());
  return checkAligned(
      buffer,
      int64_t(
          getDeclaredAlignment(callee, use.getOperandNumber()).value_or(1)));
}

LogicalResult PlanReader::addSlice(memref::ViewOp slice, const Spread &spread,
                                   const Buffer &buffer) {
  if (failed(checkApart(slice, spread)))
    return failure();
  int64_t bufferBytes = buffer.bytes.end - buffer.bytes.begin;
  if (spread.bytes.begin < 0 || spread.bytes.end > bufferBytes) {
    InFlightDiagnostic diagnostic = emitError(slice.getLoc());
    diagnostic << "slices at bytes " << spread.bytes << " leave their buffer";
    diagnostic.attachNote(buffer.view.getLoc())
        << "the buffer holds " << bufferBytes << " bytes";
    return diagnostic;
  }
  uint64_t addressBits = spread.divisorBytes | buffer.bytes.begin |
                         arenas[buffer.arena].alignmentBytes.value_or(0);
  arenas[slice] = {slice, llvm::MinAlign(addressBits, uint64_t(1) << 62)};
  plan.slices.insert(slice);
  unread.push_back(slice->getParentRegion());
  return success();
}

LogicalResult PlanReader::addViews(Value whole, const Buffer &buffer) {
  plan.places[whole] = {&buffer, buffer.bytes.begin};
  SmallVector<Value> worklist = {whole};
  while (!worklist.empty()) {
    Value source = worklist.pop_back_val();
    for (OpOperand &use : source.getUses()) {
      if (failed(checkAccess(use, buffer)))
        return failure();
      auto slice = dyn_cast<memref::ViewOp>(use.getOwner());
      if (std::optional<Spread> spread =
              slice && source == whole && isViewedAsArena(slice)
                  ? readSpread(slice, slice.getType().getDimSize(0), limits)
                  : std::nullopt) {
        if (failed(addSlice(slice, *spread, buffer)))
          return failure();
        continue;
      }
      for (OpResult result : use.getOwner()->getResults()) {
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

LogicalResult PlanReader::addBuffer(memref::ViewOp view, Value arena) {
  int64_t offsetBytes = *getConstantIntValue(view.getByteShift());
  int64_t endBytes = llvm::checkedAdd(offsetBytes, *limits.findSizeBytes(view))
                         .value_or(INT64_MAX);
  const Buffer &buffer =
      plan.buffers.emplace_back(Buffer{view, arena, {offsetBytes, endBytes}});
  return success(succeeded(checkBuffer(buffer)) &&
                 succeeded(addViews(view, buffer)));
}

LogicalResult PlanReader::addStates() {
  bool isValid = true;
  DenseMap<Attribute, const Buffer *> states;
  function.walk([&](snug::LoadOp load) {
    if (!load.getIsState() || !isa<MemRefType>(load.getType()))
      return;
    const Buffer *&buffer = states[load.getSymbolAttr()];
    std::optional<StridedBytes> strided =
        getStridedBytes(load, /*baseBytes=*/0);
    if (!buffer && strided)
      buffer = &plan.buffers.emplace_back(Buffer{load, load, strided->span});
    isValid &= !buffer || succeeded(addViews(load, *buffer));
  });
  return success(isValid);
}

LogicalResult PlanReader::read() {
  findArenas();
  bool isValid = true;
  DenseSet<Operation *> added;
  for (unread = {&function.getBody()}; !unread.empty();)
    unread.pop_back_val()->walk([&](memref::ViewOp view) {
      if (Value arena = arenas.lookup(view.getSource()).bytes;
          arena && added.insert(view).second)
        isValid &= succeeded(addBuffer(view, arena));
    });
  return success(succeeded(addStates()) && isValid);
}

LogicalResult snug::verify::readPlan(func::FuncOp function,
                                     int64_t alignmentBytes,
                                     SymbolTableCollection &symbols,
                                     Plan &plan) {
  return PlanReader(function, alignmentBytes, symbols, plan).read();
}
