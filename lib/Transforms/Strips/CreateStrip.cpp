//===- CreateStrip.cpp - A dispatch for one box of another ----------------===//
// Offsets end up in slices outside the dispatch, so equal strips have equal
// bodies, and share a kernel.
//===----------------------------------------------------------------------===//

#include "OpTiler.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Transforms/Rewrites.h"

using namespace mlir;
using namespace snug;

Value snug::createMovingIndex(OpBuilder &builder, Location location, Value trip,
                              int64_t first, int64_t step) {
  auto create = [&](int64_t number) -> Value {
    return arith::ConstantIndexOp::create(builder, location, number);
  };
  if (step == 0)
    return create(first);
  Value number = arith::IndexCastOp::create(
      builder, location, builder.getIndexType(),
      tensor::ExtractOp::create(builder, location, trip, ValueRange()));
  Value moved = arith::MulIOp::create(builder, location, number, create(step));
  return arith::AddIOp::create(builder, location, moved, create(first));
}

namespace {
/// Something in the first trip of a loop, and in the second. Without a loop the
/// two are equal.
template <typename Type>
using Moving = std::array<Type, 2>;

class StripBuilder {
public:
  StripBuilder(Block &body, ArrayRef<StripRead> windows, OpTiler &tiler)
      : builder(OpBuilder::atBlockEnd(&body)), body(body), windows(windows),
        tiler(tiler) {}

  Value get(Value value, const Moving<Box> &box) {
    if (Value known = built[value][box])
      return known;
    auto input = dyn_cast<BlockArgument>(value);
    Value strip = input ? read(input.getArgNumber(), box[0])
                        : build(cast<OpResult>(value), box);
    return built[value][box] = strip;
  }

  OpBuilder builder;

private:
  Value read(unsigned input, const Box &box) {
    const StripRead *window =
        llvm::find_if(windows, [&](const StripRead &each) {
          return each.input == input && each.box.contains(box);
        });
    return createPart(builder, body.getArgument(window - windows.begin()),
                      window->box, box);
  }

  Value build(OpResult result, const Moving<Box> &boxes) {
    Operation *op = result.getOwner();
    const Box &box = boxes[0];
    OpTile tile = tiler.plan(result, box);
    OpTile next = box == boxes[1] ? tile : tiler.plan(result, boxes[1]);
    IRMapping wholes;
    for (Value used : tiler.getUsedWhole(op, tile))
      wholes.map(used, get(used, {Box::ofWhole(used), Box::ofWhole(used)}));
    SmallVector<Value> parts;
    for (auto [now, later] : llvm::zip_equal(tile.reads, next.reads))
      parts.push_back(get(now.first, {now.second, later.second}));
    if (tile.kind == OpTile::Whole)
      return createPart(
          builder,
          builder.clone(*op, wholes)->getResult(result.getResultNumber()),
          Box::ofWhole(result), box);

    auto type = cast<RankedTensorType>(result.getType()).clone(box.sizes);
    switch (tile.kind) {
    case OpTile::Uniform:
      return retype(builder.clone(*op, wholes), type);
    case OpTile::Generic:
      return buildGeneric(result, {tile, next}, parts, wholes);
    case OpTile::Sweep: {
      Operation *sweep = builder.clone(*op, wholes);
      sweep->setOperands(parts);
      return retype(sweep, type);
    }
    case OpTile::Slice:
      return buildSlice(cast<tensor::ExtractSliceOp>(op), parts.front(), wholes,
                        type);
    case OpTile::Reshape:
      return createPart(builder,
                        buildReshape(op, parts.front(),
                                     type.clone(tile.places.front().sizes)),
                        tile.places.front(), box);
    case OpTile::Pad:
      return buildPad(cast<tensor::PadOp>(op), tile, parts, wholes, type);
    default:
      return buildAssembly(op->getLoc(), tile, parts, type);
    }
  }

  static Value retype(Operation *uniform, RankedTensorType type) {
    if (auto constant = dyn_cast<arith::ConstantOp>(uniform))
      constant.setValueAttr(
          cast<SplatElementsAttr>(constant.getValue()).resizeSplat(type));
    uniform->getResult(0).setType(type);
    return uniform->getResult(0);
  }

  Value shiftIndex(OpBuilder &inner, Value index, Moving<int64_t> shift) {
    Location location = index.getLoc();
    if (shift[0] == shift[1])
      return shift[0] == 0 ? index
                           : affine::makeComposedAffineApply(
                                 inner, location,
                                 inner.getAffineDimExpr(0) + shift[0], {index});
    Value trip = body.getArguments().back();
    return arith::AddIOp::create(inner, location, index,
                                 createMovingIndex(builder, location, trip,
                                                   shift[0],
                                                   shift[1] - shift[0]));
  }

  Value buildGeneric(OpResult result, const Moving<OpTile> &tiles,
                     ValueRange parts, IRMapping &copies) {
    const GenericFacts &facts = tiler.getFacts(result);
    auto op = cast<linalg::GenericOp>(result.getOwner()->clone(copies));
    SmallVector<AffineMap> maps = facts.maps;
    size_t read = 0;
    for (auto [operand, map] : llvm::zip_equal(op->getOpOperands(), maps)) {
      if (!isa<RankedTensorType>(operand.get().getType()))
        continue;
      map = shiftMap(map, tiles[0].places.front(), tiles[0].reads[read].second);
      operand.set(parts[read++]);
    }
    op.setIndexingMapsAttr(builder.getAffineMapArrayAttr(maps));
    for (auto [each, init] : llvm::zip_equal(op.getResults(), op.getOutputs()))
      each.setType(init.getType());

    auto getStart = [&](std::optional<unsigned> loop, unsigned trip) {
      return loop ? tiles[trip].places.front().offsets[*loop] : 0;
    };
    op.walk([&](linalg::IndexOp loop) {
      auto counts = llvm::filter_to_vector(
          llvm::make_pointer_range(loop->getUses()), [](OpOperand *use) {
            return !isa<tensor::ExtractOp>(use->getOwner());
          });
      OpBuilder inner(loop->getNextNode());
      Value shifted = counts.empty() ? Value()
                                     : shiftIndex(inner, loop,
                                                  {getStart(loop.getDim(), 0),
                                                   getStart(loop.getDim(), 1)});
      for (OpOperand *use : counts)
        use->set(shifted);
    });
    for (tensor::ExtractOp old : facts.gathers) {
      auto gather = cast<tensor::ExtractOp>(copies.lookup(old.getOperation()));
      OpBuilder inner(gather);
      gather.getTensorMutable().assign(parts[read]);
      for (auto [dim, index] : llvm::enumerate(gather.getIndicesMutable())) {
        auto getShift = [&](unsigned trip) {
          return getStart(matchLoop(old.getIndices()[dim]), trip) -
                 tiles[trip].reads[read].second.offsets[dim];
        };
        index.set(shiftIndex(inner, index.get(), {getShift(0), getShift(1)}));
      }
      ++read;
    }
    return builder.insert(op)->getResult(result.getResultNumber());
  }

  Value buildSlice(tensor::ExtractSliceOp op, Value part, IRMapping &wholes,
                   RankedTensorType type) {
    llvm::SmallBitVector dropped = op.getDroppedDims();
    SmallVector<int64_t> offsets, sizes;
    unsigned kept = 0;
    for (auto [dim, start] : llvm::enumerate(op.getStaticOffsets())) {
      offsets.push_back(ShapedType::isDynamic(start) ? start : 0);
      sizes.push_back(dropped[dim] ? 1 : type.getDimSize(kept++));
    }
    auto varying = llvm::map_to_vector(
        op.getOffsets(), [&](Value offset) { return wholes.lookup(offset); });
    return builder.createOrFold<tensor::ExtractSliceOp>(
        op.getLoc(), type, part, varying, ValueRange(), ValueRange(), offsets,
        sizes, op.getStaticStrides());
  }

  /// The same groups, which keep the index arithmetic simple.
  Value buildReshape(Operation *op, Value part, RankedTensorType type) {
    Operation *reshape = builder.clone(*op);
    reshape->setOperand(0, part);
    if (auto expand = dyn_cast<tensor::ExpandShapeOp>(reshape))
      expand.setStaticOutputShape(type.getShape());
    return retype(reshape, type);
  }

  Value buildPad(tensor::PadOp op, const OpTile &tile, ValueRange parts,
                 IRMapping &wholes, RankedTensorType type) {
    if (parts.empty())
      return tensor::SplatOp::create(
          builder, op.getLoc(), wholes.lookup(op.getConstantPaddingValue()),
          type);
    const Box &place = tile.places.front();
    SmallVector<int64_t> high(type.getShape());
    for (auto [dim, width] : llvm::enumerate(high))
      width -= place.offsets[dim] + place.sizes[dim];
    auto pad = cast<tensor::PadOp>(builder.clone(*op, wholes));
    pad.getSourceMutable().assign(parts.front());
    pad.setStaticLow(place.offsets);
    pad.setStaticHigh(high);
    return retype(pad, type);
  }

  Value buildAssembly(Location location, const OpTile &tile, ValueRange parts,
                      RankedTensorType type) {
    Value whole =
        tensor::EmptyOp::create(builder, location, type, ValueRange());
    for (auto [part, place] : llvm::zip_equal(parts, tile.places))
      whole = part.getType() == type ? part
                                     : createSlice<tensor::InsertSliceOp>(
                                           builder, location, place.offsets,
                                           place.sizes, part, whole);
    return whole;
  }

  Block &body;
  ArrayRef<StripRead> windows;
  OpTiler &tiler;
  DenseMap<Value, std::map<Moving<Box>, Value>> built;
};
} // namespace

DispatchOp StripCutter::create(OpBuilder &builder, const Strip &strip,
                               ValueRange inputs, Reschedule reschedule,
                               const StripMotion *motion) {
  Location location = dispatch.getLoc();
  Value result = dispatch.getYieldedValues().front();
  Value destination = tensor::EmptyOp::create(
      builder, location, strip.box.sizes, getElementTypeOrSelf(result));
  SmallVector<Value> operands(inputs);
  if (motion)
    operands.push_back(motion->trip);
  auto created = DispatchOp::create(builder, location, dispatch.getSchedule(),
                                    operands, destination);
  Block &body = created.getBody().front();
  StripBuilder inside(body, strip.windows, *tiler);
  YieldOp::create(
      inside.builder, location,
      inside.get(result, {strip.box, motion ? motion->nextBox : strip.box}));
  eraseDeadOps(body);
  if (motion && body.getArguments().back().use_empty()) {
    body.eraseArgument(inputs.size());
    created.getInputsMutable().erase(inputs.size());
  }
  return reschedule(created) ? created : nullptr;
}

FailureOr<SmallVector<DispatchOp>> StripCutter::replace(ArrayRef<Strip> strips,
                                                        Reschedule reschedule) {
  OpBuilder builder(dispatch);
  Value whole = createEmptyLike(builder, dispatch.getResult(0));
  Operation *firstNew = whole.getDefiningOp();
  SmallVector<DispatchOp> created;
  for (const Strip &strip : strips) {
    SmallVector<Value> inputs;
    for (const auto &[position, box] : strip.windows) {
      Value input = dispatch.getInputs()[position];
      inputs.push_back(createPart(builder, input, Box::ofWhole(input), box));
    }
    DispatchOp part = create(builder, strip, inputs, reschedule);
    if (!part) {
      while (dispatch->getPrevNode() != firstNew)
        dispatch->getPrevNode()->erase();
      firstNew->erase();
      return failure();
    }
    created.push_back(part);
    whole = strips.size() == 1
                ? part.getResult(0)
                : createSlice<tensor::InsertSliceOp>(
                      builder, dispatch.getLoc(), strip.box.offsets,
                      strip.box.sizes, part.getResult(0), whole);
  }
  IRRewriter(builder).replaceOp(dispatch, whole);
  return created;
}

void snug::registerStripDependencies(DialectRegistry &registry) {
  registry.insert<affine::AffineDialect, arith::ArithDialect,
                  linalg::LinalgDialect, tensor::TensorDialect>();
}
