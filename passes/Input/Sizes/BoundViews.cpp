//===- BoundViews.cpp - Slices, pads and joins at their bounds ------------===//
// Where an op puts each element at a place that no size moves, it stays the op
// that it was, and so costs what it does in a static program. Otherwise it
// becomes a gather.
//===----------------------------------------------------------------------===//

#include "Bounder.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/Algorithms.h"
#include "snug/Transforms/Rewrites.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace snug;

void Bounder::boundCreation(Operation *op, MutableOperandRange operands) {
  Value result = op->getResult(0);
  Sizes sizes;
  unsigned next = 0;
  for (int64_t size : getShape(result))
    sizes.push_back(
        ShapedType::isDynamic(size) ? getSize(operands[next++].get()) : size);
  operands.clear();
  retype(result, getBounds(sizes), sizes);
}

void Bounder::boundAccess(Value tensor, MutableOperandRange indices) {
  for (auto [index, size] : llvm::zip_equal(indices, getSizes(tensor)))
    index.set(clampIndex(index.get(), size));
}

/// The place of a slice in its whole.
struct Bounder::Box {
  Sizes sizes;
  /// Those that are not constant are clamped so that the slice fits.
  SmallVector<OpFoldResult> offsets;
  Shape strides;

  SizeExpr getSpan(size_t dim) const {
    return (sizes[dim] - 1) * strides[dim] + 1;
  }
};

Bounder::Box Bounder::getBox(OffsetSizeAndStrideOpInterface op, Value whole) {
  Box box;
  for (auto [offset, size, stride, length] :
       llvm::zip_equal(op.getMixedOffsets(), op.getMixedSizes(),
                       op.getMixedStrides(), getSizes(whole))) {
    int64_t step = getConstantIntValue(stride).value_or(0);
    if (step <= 0)
      refuse() << "a slice of a tensor that varies needs constant, positive "
                  "strides";
    box.strides.push_back(std::max<int64_t>(step, 1));
    box.sizes.push_back(getSize(size));
    getBound(box.sizes.back());
    SizeExpr span = box.getSpan(box.sizes.size() - 1);
    std::optional<SizeExpr> known = findSize(offset);
    std::optional<int64_t> fixed = known ? known->getConstant() : std::nullopt;
    llvm::SaveAndRestore reached(
        isReached, pool.min(isReached, pool.isLess(0, box.sizes.back())));
    requireAtMost(span + std::max<int64_t>(fixed.value_or(0), 0), length,
                  "a slice");
    if (fixed)
      box.offsets.push_back(builder.getIndexAttr(std::max<int64_t>(*fixed, 0)));
    else
      box.offsets.push_back(
          Value(ArithValue(builder, cast<Value>(offset))
                    .apply<arith::MinSIOp>(createValue(length - span))
                    .apply<arith::MaxSIOp>(0)));
  }
  return box;
}

/// Without the dimensions that a slice drops.
template <typename Items>
static Items dropDims(const Items &items, const llvm::SmallBitVector &dropped) {
  Items kept;
  for (auto [dim, item] : llvm::enumerate(items))
    if (!dropped[dim])
      kept.push_back(item);
  return kept;
}

/// The ops' own method compares sizes with the types, which have changed.
static llvm::SmallBitVector findDroppedDims(ArrayRef<int64_t> sizes,
                                            ArrayRef<int64_t> kept) {
  llvm::SmallBitVector dropped(sizes.size());
  for (size_t dim = sizes.size(); dim-- > 0;) {
    bool isKept = !kept.empty() && (sizes[dim] != 1 || kept.back() == 1);
    dropped[dim] = !isKept;
    kept = kept.drop_back(isKept);
  }
  return dropped;
}

void Bounder::bound(tensor::ExtractSliceOp op) {
  Value whole = op.getSource();
  Box box = getBox(op, whole);
  Shape shape = getBounds(box.sizes);
  if (hasFailed)
    return;
  // A kernel moves a slice back until all of its static shape fits.
  bool isView = true;
  Shape room(getShape(whole));
  for (auto [dim, offset] : llvm::enumerate(box.offsets)) {
    int64_t start = getConstantIntValue(offset).value_or(0);
    int64_t stride = box.strides[dim];
    if (box.sizes[dim].varies()) {
      isView &= isa<Attribute>(offset);
      shape[dim] = std::clamp<int64_t>(
          llvm::divideCeilSigned(room[dim] - start, stride), 0, shape[dim]);
    }
    room[dim] = std::max(room[dim], start + (shape[dim] - 1) * stride + 1);
  }

  llvm::SmallBitVector dropped =
      findDroppedDims(op.getStaticSizes(), getShape(op));
  Type element = op.getType().getElementType();
  Shape kept = dropDims(shape, dropped);
  auto fold = [&](const Shape &numbers) {
    return getAsIndexOpFoldResult(builder.getContext(), numbers);
  };
  Value slice;
  if (llvm::is_contained(shape, 0)) {
    slice = tensor::EmptyOp::create(builder, kept, element);
  } else if (isView) {
    bool moves = llvm::any_of(box.offsets, llvm::IsaPred<Value>);
    slice = tensor::ExtractSliceOp::create(
        builder, RankedTensorType::get(kept, element),
        fit(moves ? confine(whole) : whole, room), box.offsets, fold(shape),
        fold(box.strides));
  } else {
    slice = generate(kept, element, [&](ArithValues index) {
      ArithValues place;
      const ArithValue *next = index.begin();
      for (auto [dim, offset] : llvm::enumerate(box.offsets)) {
        ArithValue start(builder, getValueOrCreateConstantIndexOp(
                                      builder, builder.getLoc(), offset));
        place.push_back(dropped[dim] ? start
                                     : *next++ * box.strides[dim] + start);
      }
      return read(whole, place);
    });
  }
  replace(op, slice, dropDims(box.sizes, dropped));
}

void Bounder::bound(tensor::InsertSliceOp op) {
  Value whole = op.getDest();
  Box box = getBox(op, whole);
  if (hasFailed)
    return;
  Sizes lengths = getSizes(whole);
  Value part = reshape(op.getSource(), box.sizes);
  Shape room(getShape(whole)), shape(getShape(part));
  // Dirty elements of the part may land only on dirty ones.
  bool isDirect = true;
  for (auto [dim, offset] : llvm::enumerate(box.offsets)) {
    std::optional<int64_t> start = getConstantIntValue(offset);
    int64_t stride = box.strides[dim];
    if (box.sizes[dim].varies()) {
      isDirect &= start && box.getSpan(dim) + *start == lengths[dim];
      shape[dim] = std::clamp<int64_t>(
          llvm::divideCeilSigned(room[dim] - start.value_or(0), stride), 0,
          shape[dim]);
    }
    room[dim] =
        std::max(room[dim], start.value_or(0) + (shape[dim] - 1) * stride + 1);
  }
  if (hasFailed || llvm::is_contained(shape, 0))
    return replace(op, whole, lengths);
  whole = fit(whole, room);
  auto fold = [&](const Shape &numbers) {
    return getAsIndexOpFoldResult(builder.getContext(), numbers);
  };
  if (isDirect)
    return replace(op,
                   tensor::InsertSliceOp::create(
                       builder, fit(confine(part), shape), whole, box.offsets,
                       fold(shape), fold(box.strides)),
                   lengths);

  // A static window that holds the slice is taken out, changed and put back.
  SmallVector<OpFoldResult> corner;
  ArithValues shifts;
  for (auto [dim, offset] : llvm::enumerate(box.offsets)) {
    shape[dim] = (shape[dim] - 1) * box.strides[dim] + 1;
    ArithValue start(builder, getValueOrCreateConstantIndexOp(
                                  builder, builder.getLoc(), offset));
    ArithValue first = start.apply<arith::MinSIOp>(room[dim] - shape[dim]);
    corner.push_back(isa<Attribute>(offset) ? offset : Value(first));
    shifts.push_back(start - first);
  }
  SmallVector<OpFoldResult> ones = fold(Shape(shape.size(), 1));
  Value window =
      tensor::ExtractSliceOp::create(builder, whole, corner, fold(shape), ones);
  Value changed = generate(
      shape, getElementTypeOrSelf(whole), [&](ArithValues index) -> Value {
        ArithValues place;
        ArithValue isInside(builder, arith::ConstantOp::create(
                                         builder, builder.getBoolAttr(true)));
        for (auto [dim, stride] : llvm::enumerate(box.strides)) {
          ArithValue distance = index[dim] - shifts[dim];
          place.push_back(distance / stride);
          isInside = isInside & (distance >= 0) &
                     (place.back() * stride).equals(distance) &
                     (place.back() < createValue(box.sizes[dim]));
        }
        return isInside.select(ArithValue(builder, read(part, place)),
                               ArithValue(builder, read(window, index)));
      });
  replace(op,
          tensor::InsertSliceOp::create(builder, changed, whole, corner,
                                        fold(shape), ones),
          lengths);
}

void Bounder::bound(tensor::PadOp op) {
  Value source = op.getSource();
  Sizes inner = getSizes(source), lows, sizes;
  SmallVector<unsigned> followed;
  for (auto [dim, low, high] :
       llvm::enumerate(op.getMixedLowPad(), op.getMixedHighPad())) {
    lows.push_back(getSize(low));
    SizeExpr after = getSize(high);
    sizes.push_back(lows.back() + inner[dim] + after);
    if (after != 0)
      followed.push_back(dim);
  }
  Shape shape = getBounds(sizes);
  Block &body = op.getRegion().front();
  if (llvm::any_of(body.getArguments(),
                   [](Value index) { return !index.use_empty(); }))
    refuse() << "a pad of sizes that vary needs one value for all its elements";
  if (hasFailed)
    return;
  IRMapping mapping;
  for (Operation &scalarOp : body.without_terminator())
    builder.clone(scalarOp, mapping);
  Value filler = mapping.lookupOrDefault(body.getTerminator()->getOperand(0));

  if (llvm::any_of(lows, [](const SizeExpr &low) {
        return low.getConstant().value_or(-1) < 0;
      })) {
    auto compute = [&](ArithValues index) -> Value {
      ArithValue element(builder, filler);
      for (auto [coordinate, low] : llvm::zip_equal(index, lows))
        coordinate = coordinate - createValue(low);
      ArithValue inside(builder, read(source, index));
      for (auto [coordinate, size] : llvm::zip_equal(index, inner))
        inside = ((coordinate >= 0) & (coordinate < createValue(size)))
                     .select(inside, element);
      return inside;
    };
    return replace(op, generate(shape, filler.getType(), compute), sizes);
  }

  SmallVector<OpFoldResult> before, after;
  for (auto [extent, low, own] :
       llvm::zip_equal(shape, lows, getShape(source))) {
    extent = std::max(extent, *low.getConstant() + own);
    before.push_back(builder.getIndexAttr(*low.getConstant()));
    after.push_back(builder.getIndexAttr(extent - *low.getConstant() - own));
  }
  replace(op,
          tensor::PadOp::create(
              builder, RankedTensorType::get(shape, filler.getType()),
              mask(source, followed, filler), before, after, filler),
          sizes);
}

void Bounder::bound(tensor::ConcatOp op) {
  uint64_t axis = op.getDim();
  Sizes sizes = getSizes(op.getInputs().front());
  Shape shape(getShape(op.getInputs().front()));
  Sizes starts = {0};
  int64_t room = 0;
  for (Value part : op.getInputs()) {
    for (auto [dim, size] : llvm::enumerate(getSizes(part))) {
      if (dim == axis)
        continue;
      sizes[dim] = requireEqual(sizes[dim], size);
      shape[dim] = sizes[dim].getConstant().value_or(
          std::min(shape[dim], getShape(part)[dim]));
    }
    starts.push_back(starts.back() + getSizes(part)[axis]);
    room += getShape(part)[axis];
  }
  sizes[axis] = starts.pop_back_val();
  bool moves = llvm::any_of(starts, std::mem_fn(&SizeExpr::varies));
  SmallVector<Value> parts;
  for (Value part : op.getInputs())
    parts.push_back(fit(moves ? confine(part) : part,
                        withLength(shape, axis, getShape(part)[axis])));
  if (!moves)
    return replace(op, tensor::ConcatOp::create(builder, axis, parts), sizes);

  // Each part overwrites the dirty end of the one before.
  Value whole = tensor::EmptyOp::create(builder, withLength(shape, axis, room),
                                        op.getType().getElementType());
  for (auto [part, start] : llvm::zip_equal(parts, starts)) {
    SmallVector<OpFoldResult> offsets(shape.size(), builder.getIndexAttr(0));
    offsets[axis] = getAsOpFoldResult(createValue(start));
    whole = tensor::InsertSliceOp::create(
        builder, part, whole, offsets,
        getAsIndexOpFoldResult(builder.getContext(), getShape(part)),
        SmallVector<OpFoldResult>(shape.size(), builder.getIndexAttr(1)));
  }
  replace(op, whole, sizes);
}
