//===- OpTiler.cpp - How one op computes one box --------------------------===//
// Takes a box from a result back to the operands. A generic may have any affine
// maps. Views, pads and concatenations pass the box on.
//===----------------------------------------------------------------------===//

#include "OpTiler.h"

#include "mlir/Transforms/RegionUtils.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Index/Reductions.h"
#include "snug/Dialect/Algorithms.h"

using namespace mlir;
using namespace snug;

std::pair<int64_t, int64_t> snug::findBounds(AffineExpr expr,
                                             const Box &loops) {
  if (auto loop = dyn_cast<AffineDimExpr>(expr)) {
    int64_t first = loops.offsets[loop.getPosition()];
    return {first, first + loops.sizes[loop.getPosition()] - 1};
  }
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return {constant.getValue(), constant.getValue()};
  auto binary = cast<AffineBinaryOpExpr>(expr);
  auto [low, high] = findBounds(binary.getLHS(), loops);
  auto [otherLow, other] = findBounds(binary.getRHS(), loops);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return {low + otherLow, high + other};
  case AffineExprKind::Mul:
    return std::minmax(
        {low * otherLow, low * other, high * otherLow, high * other});
  case AffineExprKind::FloorDiv:
    return {llvm::divideFloorSigned(low, other),
            llvm::divideFloorSigned(high, other)};
  case AffineExprKind::CeilDiv:
    return {llvm::divideCeilSigned(low, other),
            llvm::divideCeilSigned(high, other)};
  default:
    if (llvm::divideFloorSigned(low, other) !=
        llvm::divideFloorSigned(high, other))
      return {0, other - 1};
    return {llvm::mod(low, other), llvm::mod(high, other)};
  }
}

static bool isLinear(AffineExpr expr) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  return !binary || ((expr.getKind() == AffineExprKind::Add ||
                      expr.getKind() == AffineExprKind::Mul) &&
                     isLinear(binary.getLHS()) && isLinear(binary.getRHS()));
}

AffineMap snug::shiftMap(AffineMap map, const Box &loops, const Box &read) {
  Box first{loops.offsets, SmallVector<int64_t, 4>(loops.sizes.size(), 1)};
  Box origin = first.relativeTo(first);
  SmallVector<AffineExpr> exprs(map.getResults());
  bool hasChanged = false;
  for (auto [expr, start] : llvm::zip_equal(exprs, read.offsets)) {
    AffineExpr old = expr;
    if (isLinear(expr)) {
      if (int64_t shift = findBounds(expr, first).first -
                          findBounds(expr, origin).first - start)
        expr = simplifyAffineExpr(expr + shift, map.getNumDims(), 0);
    } else {
      SmallVector<AffineExpr> shifted;
      for (auto [loop, offset] : llvm::enumerate(loops.offsets))
        shifted.push_back(getAffineDimExpr(loop, map.getContext()) + offset);
      expr = simplifyAffineExpr(expr.replaceDims(shifted) - start,
                                map.getNumDims(), 0);
    }
    hasChanged |= expr != old;
  }
  return hasChanged
             ? AffineMap::get(map.getNumDims(), 0, exprs, map.getContext())
             : map;
}

std::optional<unsigned> snug::matchLoop(Value index) {
  auto loop = index.getDefiningOp<linalg::IndexOp>();
  return loop ? std::optional<unsigned>(loop.getDim()) : std::nullopt;
}

GenericFacts::GenericFacts(OpResult result)
    : nest(result), maps(nest.op.getIndexingMapsArray()) {
  nest.op.getBody()->walk([&](Operation *op) {
    if (auto gather = dyn_cast<tensor::ExtractOp>(op))
      gathers.push_back(gather);
    else if (auto loop = dyn_cast<linalg::IndexOp>(op);
             loop &&
             !llvm::all_of(op->getUsers(), llvm::IsaPred<tensor::ExtractOp>))
      countedLoops.push_back(loop.getDim());
  });
}

const GenericFacts &OpTiler::getFacts(OpResult result) {
  return facts.try_emplace(result.getAsOpaquePointer(), result).first->second;
}

OpTile OpTiler::planGeneric(OpResult result, const Box &box, int64_t sumParts) {
  const GenericFacts &known = getFacts(result);
  const LoopNest &nest = known.nest;
  linalg::GenericOp op = nest.op;
  if (!nest.isDense || llvm::is_contained(nest.extents, 0))
    return {};
  Box loops;
  loops.offsets.resize(nest.extents.size());
  loops.sizes.assign(nest.extents.begin(), nest.extents.end());
  for (auto [dim, expr] : llvm::enumerate(nest.outputMap.getResults()))
    if (auto loop = dyn_cast<AffineDimExpr>(expr))
      loops =
          loops.withRange(loop.getPosition(), box.offsets[dim], box.sizes[dim]);
  if (!nest.serial.empty()) {
    int64_t &terms = loops.sizes[nest.serial.front()];
    terms = llvm::divideCeilSigned(terms, sumParts);
  }
  OpTile tile{OpTile::Generic, {}, {loops}};
  for (auto [operand, map] : llvm::zip_equal(op->getOperands(), known.maps)) {
    if (!isa<RankedTensorType>(operand.getType()))
      continue;
    Box read;
    for (AffineExpr expr : map.getResults()) {
      auto [low, high] = findBounds(expr, loops);
      read.offsets.push_back(low);
      read.sizes.push_back(high - low + 1);
    }
    tile.reads.emplace_back(operand, read.intersect(Box::ofWhole(operand)));
  }
  for (tensor::ExtractOp gather : known.gathers)
    tile.reads.emplace_back(gather.getTensor(),
                            findGatheredBox(gather, op, loops, *this));
  return tile;
}

/// `sources` are tensors with their offsets in the result, the topmost last.
static OpTile
planPlacement(OpTile::Kind kind, const Box &box,
              ArrayRef<std::pair<Value, SmallVector<int64_t>>> sources) {
  OpTile tile{kind};
  for (const auto &[source, start] : sources) {
    Box place = Box::ofWhole(source);
    place.offsets.assign(start.begin(), start.end());
    Box shared = box.intersect(place);
    if (shared == box) {
      tile.reads.clear();
      tile.places.clear();
    }
    if (shared.countElements() != 0) {
      tile.reads.emplace_back(source, shared.relativeTo(place));
      tile.places.push_back(shared.relativeTo(box));
    }
  }
  return tile;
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

static OpTile planSlice(tensor::ExtractSliceOp op, const Box &box) {
  if (!op.getSizes().empty() ||
      llvm::any_of(op.getStaticStrides(),
                   [](int64_t step) { return step < 1; }))
    return {};
  llvm::SmallBitVector dropped = op.getDroppedDims();
  Box read;
  unsigned kept = 0;
  for (auto [dim, start, size, step, extent] :
       llvm::enumerate(op.getStaticOffsets(), op.getStaticSizes(),
                       op.getStaticStrides(), getShape(op.getSource()))) {
    // An offset that varies keeps all its room, and so is clamped as before.
    bool varies = ShapedType::isDynamic(start);
    int64_t room = varies ? extent - (size - 1) * step : 1;
    if (room < 1)
      return {};
    read.offsets.push_back((varies ? 0 : start) +
                           (dropped[dim] ? 0 : box.offsets[kept] * step));
    read.sizes.push_back((dropped[dim] ? 0 : box.sizes[kept++] - 1) * step +
                         room);
  }
  return {OpTile::Slice, {{op.getSource(), read}}};
}

/// Between a box of the tensor with more dimensions and one of the other. Both
/// grow until they have the same elements, in the same order.
static OpTile planReshape(Operation *op, ArrayRef<ReassociationIndices> groups,
                          const Box &box) {
  Value source = op->getOperand(0), result = op->getResult(0);
  bool expands = isa<tensor::ExpandShapeOp>(op);
  Box fine = expands ? box : Box::ofWhole(source);
  Box coarse = expands ? Box::ofWhole(source) : box;
  ArrayRef<int64_t> shape = getShape(expands ? result : source);
  for (auto [merged, group] : llvm::enumerate(groups)) {
    int64_t stride = llvm::product_of(shape.slice(group.front(), group.size()));
    int64_t first = 0, count = 1;
    for (int64_t dim : group) {
      stride /= shape[dim];
      if (count > 1) {
        fine = fine.withRange(dim, 0, shape[dim]);
      } else if (!expands) {
        int64_t low = box.offsets[merged] / stride,
                high = (box.offsets[merged] + box.sizes[merged] - 1) / stride;
        fine = fine.withRange(dim, low % shape[dim], high - low + 1);
      }
      first += fine.offsets[dim] * stride;
      count *= fine.sizes[dim];
    }
    coarse = coarse.withRange(merged, first, count);
  }
  return {OpTile::Reshape,
          {{source, expands ? coarse : fine}},
          {expands ? fine : coarse}};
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
  OpTile tile{OpTile::Sweep};
  for (Value operand : op->getOperands())
    tile.reads.emplace_back(operand, getLines(op, box, operand));
  return tile;
}

OpTile OpTiler::plan(OpResult result, const Box &box, int64_t sumParts) {
  Operation *op = result.getOwner();
  if (!isa<RankedTensorType>(result.getType()) || box.countElements() == 0)
    return {};
  if (isa<tensor::EmptyOp, tensor::SplatOp, arith::ConstantOp>(op))
    return {OpTile::Uniform};
  if (isa<linalg::GenericOp>(op))
    return planGeneric(result, box, sumParts);
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op))
    return planReshape(op, expand.getReassociationIndices(), box);
  if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op))
    return planReshape(op, collapse.getReassociationIndices(), box);
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
    return planSlice(slice, box);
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
  return {};
}

ArrayRef<Value> OpTiler::getUsedWhole(Operation *op, const OpTile &tile) {
  bool isWhole = tile.kind == OpTile::Whole;
  auto [known, isNew] = usedWhole.try_emplace({op, isWhole});
  if (!isNew)
    return known->second;
  SetVector<Value> used;
  for (Value operand : op->getOperands())
    if (isWhole || !isa<TensorType>(operand.getType()))
      used.insert(operand);
  visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *use) {
    if (tile.kind != OpTile::Generic ||
        !isa<tensor::ExtractOp>(use->getOwner()) ||
        !isa<TensorType>(use->get().getType()))
      used.insert(use->get());
  });
  return known->second = used.takeVector();
}

bool OpTiler::followsReduction(Operation *op) {
  if (!afterReduction.contains(op))
    for (Operation &each : *op->getBlock())
      afterReduction[&each] =
          isReduction(&each) ||
          llvm::any_of(each.getOperands(), [&](Value used) {
            return afterReduction.lookup(used.getDefiningOp());
          });
  return afterReduction.at(op);
}

ConstantOp OpTiler::findConstant(LoadOp load) {
  auto [known, isNew] = constants.try_emplace(load);
  if (isNew)
    known->second = SymbolTable::lookupNearestSymbolFrom<ConstantOp>(
        load, load.getSymbolAttr());
  return known->second;
}
