//===- DispatchStrip.cpp - One box of a dispatch's result -----------------===//
// Takes a box from the result back to the inputs. Generics are cut by
// upstream's TilingInterface; views, pads and concatenations pass the box on.
// Offsets thus end up in slices outside the dispatch, so equal strips have
// equal bodies, and share a kernel. Any other op stays whole and is sliced,
// which costs nothing in a load, but needs its operands whole.
//===----------------------------------------------------------------------===//

#include "snug/Transforms/Strips.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/Transforms/TilingInterfaceImpl.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/TilingInterface.h"
#include "mlir/Transforms/RegionUtils.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Index/Reductions.h"
#include "snug/Dialect/Algorithms.h"
#include "snug/Transforms/Rewrites.h"

#include <set>

using namespace mlir;
using namespace snug;

namespace {
/// How one op computes one box of its result.
struct OpTile {
  enum Kind : uint8_t { Whole, Uniform, Generic, View, Pad, Assembly, Sweep };
  Kind kind = Whole;
  /// Boxes of its operands. It needs all else that it uses whole.
  SmallVector<std::pair<Value, Box>> reads;
  /// A generic's iterations, or where each of `reads` lies in the result.
  SmallVector<Box, 1> places;
};
} // namespace

static Index addBoxVariables(IndexPool &pool, const Box &box) {
  Index index = addVariables(pool, box.sizes);
  for (auto [coordinate, offset] : llvm::zip_equal(index, box.offsets))
    coordinate = coordinate + offset;
  return index;
}

/// Upstream's tiling takes only maps that never decrease.
static bool isMonotonic(AffineExpr expr) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue() >= 0;
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  return !binary ||
         ((expr.getKind() == AffineExprKind::Add ||
           expr.getKind() == AffineExprKind::Mul) &&
          isMonotonic(binary.getLHS()) && isMonotonic(binary.getRHS()));
}

/// The slice that upstream takes: the map is kept, constant terms included.
static Box getOperandBox(AffineMap map, const Box &loops, Value operand) {
  Box box = Box::ofWhole(operand);
  SmallVector<int64_t> last =
      llvm::map_to_vector(loops.sizes, [](int64_t size) { return size - 1; });
  Index origin = applyMap(map, Index(last.size())),
        start =
            applyMap(map, Index(loops.offsets.begin(), loops.offsets.end())),
        end = applyMap(map, Index(last.begin(), last.end()));
  for (auto [dim, expr] : llvm::enumerate(map.getResults())) {
    if (isa<AffineConstantExpr>(expr))
      continue;
    box.offsets[dim] = (start[dim] - origin[dim]).getConstant();
    box.sizes[dim] = end[dim].getConstant() + 1;
  }
  return box;
}

static OpTile planGeneric(OpResult result, const Box &box) {
  LoopNest nest(result);
  if (!nest.isDense || llvm::is_contained(nest.extents, 0) ||
      !llvm::all_of(nest.op.getIndexingMapsArray(), [](AffineMap map) {
        return llvm::all_of(map.getResults(), isMonotonic);
      }))
    return {};
  Box loops;
  loops.offsets.resize(nest.extents.size());
  loops.sizes.assign(nest.extents.begin(), nest.extents.end());
  for (auto [dim, expr] : llvm::enumerate(nest.outputMap.getResults())) {
    if (auto loop = dyn_cast<AffineDimExpr>(expr)) {
      loops.offsets[loop.getPosition()] = box.offsets[dim];
      loops.sizes[loop.getPosition()] = box.sizes[dim];
    }
  }
  OpTile strip{OpTile::Generic, {}, {loops}};
  for (OpOperand &operand : nest.op->getOpOperands())
    if (!nest.op.isScalar(&operand))
      strip.reads.emplace_back(
          operand.get(), getOperandBox(nest.op.getMatchingIndexingMap(&operand),
                                       loops, operand.get()));
  return strip;
}

/// `sources` are tensors with their offsets in the result, the topmost last.
static OpTile
planPlacement(OpTile::Kind kind, const Box &box,
              ArrayRef<std::pair<Value, SmallVector<int64_t>>> sources) {
  OpTile strip{kind};
  for (const auto &[source, start] : sources) {
    Box read = box, place = box;
    for (auto [dim, extent] : llvm::enumerate(getShape(source))) {
      int64_t first = std::max(box.offsets[dim], start[dim]);
      int64_t end =
          std::min(box.offsets[dim] + box.sizes[dim], start[dim] + extent);
      read.offsets[dim] = first - start[dim];
      place.offsets[dim] = first - box.offsets[dim];
      read.sizes[dim] = place.sizes[dim] = std::max<int64_t>(end - first, 0);
    }
    if (read.sizes == box.sizes) {
      strip.reads.clear();
      strip.places.clear();
    }
    if (read.countElements() != 0) {
      strip.reads.emplace_back(source, read);
      strip.places.push_back(place);
    }
  }
  return strip;
}

static OpTile planConcat(tensor::ConcatOp op, const Box &box) {
  SmallVector<std::pair<Value, SmallVector<int64_t>>> sources;
  SmallVector<int64_t> start(op.getRank());
  for (Value piece : op.getInputs()) {
    sources.emplace_back(piece, start);
    start[op.getDim()] += getShape(piece)[op.getDim()];
  }
  return planPlacement(OpTile::Assembly, box, sources);
}

static OpTile planView(Operation *op, const Box &box) {
  IndexPool pool;
  std::optional<Index> index =
      getViewSourceIndex(op, addBoxVariables(pool, box));
  auto slice = dyn_cast<tensor::ExtractSliceOp>(op);
  if (!index || (slice && llvm::any_of(slice.getStaticStrides(),
                                       [](int64_t step) { return step < 1; })))
    return {};
  Box read;
  for (auto [coordinate, extent] :
       llvm::zip_equal(*index, getShape(op->getOperand(0)))) {
    read.offsets.push_back(std::max<int64_t>(coordinate.getLowest(), 0));
    read.sizes.push_back(std::min(coordinate.getHighest() + 1, extent) -
                         read.offsets.back());
  }
  return {OpTile::View, {{op->getOperand(0), read}}};
}

/// The lines of `tensor` that `box` of a sweep's result lies on.
static Box getLines(Operation *sweep, const Box &box, Value tensor) {
  Box lines = Box::ofWhole(tensor);
  for (unsigned dim : getLineDims(sweep)) {
    lines.offsets[dim] = box.offsets[dim];
    lines.sizes[dim] = box.sizes[dim];
  }
  return lines;
}

static OpTile planSweep(Operation *op, const Box &box) {
  if (isa<ApplyUpdatesOp>(op) || box != getLines(op, box, op->getResult(0)))
    return {};
  OpTile strip{OpTile::Sweep};
  for (Value operand : op->getOperands())
    strip.reads.emplace_back(operand, getLines(op, box, operand));
  return strip;
}

static OpTile planOp(OpResult result, const Box &box) {
  Operation *op = result.getOwner();
  if (box.countElements() == 0)
    return {};
  if (isa<tensor::EmptyOp, tensor::SplatOp, arith::ConstantOp>(op))
    return {OpTile::Uniform};
  if (isa<linalg::GenericOp>(op))
    return planGeneric(result, box);
  if (isSweep(op))
    return planSweep(op, box);
  if (auto concat = dyn_cast<tensor::ConcatOp>(op))
    return planConcat(concat, box);
  if (auto pad = dyn_cast<tensor::PadOp>(op);
      pad && op->getNumOperands() == 1 && pad.getConstantPaddingValue() &&
      !pad->isAncestor(
          pad.getConstantPaddingValue().getParentBlock()->getParentOp()))
    return planPlacement(
        OpTile::Pad, box,
        {{pad.getSource(), llvm::to_vector(pad.getStaticLow())}});
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(op);
      insert && op->getNumOperands() == 2 && insert.hasUnitStride() &&
      insert.getDroppedDims().none())
    return planPlacement(
        OpTile::Assembly, box,
        {{insert.getDest(), SmallVector<int64_t>(box.sizes.size())},
         {insert.getSource(), llvm::to_vector(insert.getStaticOffsets())}});
  return planView(op, box);
}

/// What `op` uses other than through the boxes of `strip`.
static SetVector<Value> getUsedWhole(Operation *op, const OpTile &strip) {
  if (strip.kind == OpTile::Whole)
    return getUsedValues(op);
  SetVector<Value> used;
  for (Value operand : op->getOperands())
    if (!isa<TensorType>(operand.getType()))
      used.insert(operand);
  getUsedValuesDefinedAbove(op->getRegions(), used);
  return used;
}

/// Whether a reshape's box is more than a box of its source holds.
static bool isRagged(Operation *op, const OpTile &strip, const Box &box) {
  return strip.kind == OpTile::View && isReshape(op) &&
         strip.reads.front().second.countElements() != box.countElements();
}

namespace {
class NeedsFinder {
public:
  explicit NeedsFinder(Block &body) {
    needs.inputs.resize(body.getNumArguments());
    for (Operation &op : body)
      if (isReduction(&op) || llvm::any_of(op.getOperands(), [&](Value used) {
            return afterReduction.contains(used.getDefiningOp());
          }))
        afterReduction.insert(&op);
  }

  bool visit(Value value, const Box &box) {
    if (auto input = dyn_cast<BlockArgument>(value)) {
      std::optional<Box> &known = needs.inputs[input.getArgNumber()];
      known = known.value_or(box);
      known->include(box);
      return true;
    }
    if (!seen[value].insert(box).second)
      return true;
    Operation *op = value.getDefiningOp();
    OpTile strip = isa<TensorType>(value.getType())
                       ? planOp(cast<OpResult>(value), box)
                       : OpTile();
    if (afterReduction.contains(op) && box != Box::ofWhole(value) &&
        (strip.kind == OpTile::Whole || isRagged(op, strip, box)))
      return false;
    if (strip.kind == OpTile::Generic && isReduction(op))
      needs.work += strip.places.front().countElements();
    if (strip.kind == OpTile::Sweep)
      needs.work +=
          strip.reads.front().second.countElements() * workPerSweptElement;
    return llvm::all_of(strip.reads,
                        [&](const auto &read) {
                          return visit(read.first, read.second);
                        }) &&
           llvm::all_of(getUsedWhole(op, strip), [&](Value used) {
             return visit(used, Box::ofWhole(used));
           });
  }

  StripNeeds needs;

private:
  DenseSet<Operation *> afterReduction;
  DenseMap<Value, std::set<Box>> seen;
};

class StripBuilder {
public:
  explicit StripBuilder(Block &body) : builder(OpBuilder::atBlockEnd(&body)) {}

  Value get(Value value, const Box &box) {
    if (Value known = built[value][box])
      return known;
    auto input = inputs.find(value);
    Value strip = input == inputs.end()
                      ? build(cast<OpResult>(value), box)
                      : createPart(builder, input->second.first,
                                   input->second.second, box);
    return built[value][box] = strip;
  }

  /// For each argument of the old body, the new one and what it covers.
  DenseMap<Value, std::pair<Value, Box>> inputs;
  OpBuilder builder;

private:
  Value build(OpResult result, const Box &box) {
    Operation *op = result.getOwner();
    bool isTensor = isa<TensorType>(result.getType());
    OpTile strip = isTensor ? planOp(result, box) : OpTile();
    IRMapping wholes;
    for (Value used : getUsedWhole(op, strip))
      wholes.map(used, get(used, Box::ofWhole(used)));
    SmallVector<Value> parts =
        llvm::map_to_vector(strip.reads, [&](const auto &read) {
          return get(read.first, read.second);
        });
    if (strip.kind == OpTile::Whole)
      return createPart(
          builder,
          builder.clone(*op, wholes)->getResult(result.getResultNumber()),
          Box::ofWhole(result), box);

    auto type = cast<RankedTensorType>(result.getType()).clone(box.sizes);
    switch (strip.kind) {
    case OpTile::Uniform:
      return retype(builder.clone(*op, wholes), type);
    case OpTile::Generic:
      return buildGeneric(op, strip, parts, wholes)
          ->getResult(result.getResultNumber());
    case OpTile::Sweep: {
      Operation *sweep = builder.clone(*op, wholes);
      sweep->setOperands(parts);
      return retype(sweep, type);
    }
    case OpTile::View:
      return buildView(op, strip, parts.front(), box, type);
    case OpTile::Pad:
      return buildPad(cast<tensor::PadOp>(op), strip, parts, wholes, type);
    default:
      return buildAssembly(op->getLoc(), strip, parts, type);
    }
  }

  static Value retype(Operation *uniform, RankedTensorType type) {
    if (auto constant = dyn_cast<arith::ConstantOp>(uniform))
      constant.setValueAttr(
          cast<SplatElementsAttr>(constant.getValue()).resizeSplat(type));
    uniform->getResult(0).setType(type);
    return uniform->getResult(0);
  }

  Operation *buildGeneric(Operation *op, const OpTile &strip, ValueRange parts,
                          IRMapping &wholes) {
    // A copy that uses the new scalars and captures, to be cut in its turn.
    Operation *copy = builder.clone(*op, wholes);
    for (auto [operand, old] :
         llvm::zip_equal(copy->getOpOperands(), op->getOperands()))
      if (isa<TensorType>(old.getType()))
        operand.set(old);
    const Box &loops = strip.places.front();
    Operation *cut =
        cast<TilingInterface>(copy)
            .getTiledImplementation(
                builder,
                getAsIndexOpFoldResult(op->getContext(), loops.offsets),
                getAsIndexOpFoldResult(op->getContext(), loops.sizes))
            ->tiledOps.front();
    auto part = parts.begin();
    for (OpOperand &operand : cut->getOpOperands())
      if (isa<TensorType>(operand.get().getType()))
        operand.set(*part++);
    return cut;
  }

  Value buildView(Operation *op, const OpTile &strip, Value part,
                  const Box &box, RankedTensorType type) {
    Location location = op->getLoc();
    if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op)) {
      SmallVector<int64_t> sizes(getShape(part));
      for (auto [size, step] : llvm::zip_equal(sizes, slice.getStaticStrides()))
        size = llvm::divideCeilSigned(size, step);
      return builder.createOrFold<tensor::ExtractSliceOp>(
          location, type, part, ValueRange(), ValueRange(), ValueRange(),
          SmallVector<int64_t>(sizes.size()), sizes, slice.getStaticStrides());
    }
    if (!isRagged(op, strip, box)) {
      // The same groups, which keep the index arithmetic simple.
      Operation *reshape = builder.clone(*op);
      reshape->setOperand(0, part);
      if (auto expand = dyn_cast<tensor::ExpandShapeOp>(reshape))
        expand.setStaticOutputShape(box.sizes);
      return retype(reshape, type);
    }
    const auto &[source, read] = strip.reads.front();
    IRMapping window;
    window.map(source, createSlice<tensor::InsertSliceOp>(
                           builder, location, read.offsets, read.sizes, part,
                           createEmptyLike(builder, source)));
    Value whole = builder.clone(*op, window)->getResult(0);
    return createPart(builder, whole, Box::ofWhole(whole), box);
  }

  Value buildPad(tensor::PadOp op, const OpTile &strip, ValueRange parts,
                 IRMapping &wholes, RankedTensorType type) {
    if (parts.empty())
      return tensor::SplatOp::create(
          builder, op.getLoc(), wholes.lookup(op.getConstantPaddingValue()),
          type);
    const Box &place = strip.places.front();
    SmallVector<int64_t> high(type.getShape());
    for (auto [dim, width] : llvm::enumerate(high))
      width -= place.offsets[dim] + place.sizes[dim];
    auto pad = cast<tensor::PadOp>(builder.clone(*op, wholes));
    pad.getSourceMutable().assign(parts.front());
    pad.setStaticLow(place.offsets);
    pad.setStaticHigh(high);
    return retype(pad, type);
  }

  Value buildAssembly(Location location, const OpTile &strip, ValueRange parts,
                      RankedTensorType type) {
    Value whole =
        tensor::EmptyOp::create(builder, location, type, ValueRange());
    for (auto [part, place] : llvm::zip_equal(parts, strip.places))
      whole = part.getType() == type ? part
                                     : createSlice<tensor::InsertSliceOp>(
                                           builder, location, place.offsets,
                                           place.sizes, part, whole);
    return whole;
  }

  DenseMap<Value, std::map<Box, Value>> built;
};
} // namespace

Box snug::coverLines(DispatchOp dispatch, Box box) {
  Operation *sweep = findSweep(dispatch);
  return sweep ? getLines(sweep, box, sweep->getResult(0)) : std::move(box);
}

std::optional<StripNeeds> snug::findStripNeeds(DispatchOp dispatch,
                                               const Box &box) {
  NeedsFinder finder(dispatch.getBody().front());
  if (box != coverLines(dispatch, box) ||
      !finder.visit(dispatch.getYieldedValues().front(), box))
    return std::nullopt;
  finder.needs.work += box.countElements();
  return finder.needs;
}

Value snug::createStrip(OpBuilder &builder, DispatchOp dispatch, const Box &box,
                        Reschedule reschedule,
                        function_ref<Value(Value, const Box &)> getInput) {
  std::optional<StripNeeds> needs = findStripNeeds(dispatch, box);
  if (!needs)
    return nullptr;
  SmallVector<Value> inputs;
  for (auto [input, read] :
       llvm::zip_equal(dispatch.getInputs(), needs->inputs))
    if (read)
      inputs.push_back(getInput(input, *read));
  Location location = dispatch.getLoc();
  Value result = dispatch.getYieldedValues().front();
  Value destination = tensor::EmptyOp::create(builder, location, box.sizes,
                                              getElementTypeOrSelf(result));
  auto strip = DispatchOp::create(builder, location, dispatch.getSchedule(),
                                  inputs, destination);
  Block &body = strip.getBody().front();
  StripBuilder stripBuilder(body);
  auto argument = body.args_begin();
  for (auto [old, read] :
       llvm::zip_equal(dispatch.getBody().getArguments(), needs->inputs))
    if (read)
      stripBuilder.inputs[old] = {*argument++, *read};
  YieldOp::create(stripBuilder.builder, location,
                  stripBuilder.get(result, box));
  eraseDeadOps(body);

  return reschedule(strip) ? strip.getResult(0) : Value();
}

void snug::registerStripDependencies(DialectRegistry &registry) {
  registry.insert<affine::AffineDialect, arith::ArithDialect,
                  linalg::LinalgDialect, tensor::TensorDialect>();
  linalg::registerTilingInterfaceExternalModels(registry);
}
