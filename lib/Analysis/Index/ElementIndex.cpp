//===- ElementIndex.cpp - Which element an op reads -----------------------===//

#include "snug/Analysis/Index/ElementIndex.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Dialect/Snug.h"

using namespace mlir;
using namespace snug;

ArrayRef<int64_t> snug::getShape(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getShape();
}

int64_t snug::countElements(Value tensor) {
  return ShapedType::getNumElements(getShape(tensor));
}

Index snug::addVariables(IndexPool &pool, ArrayRef<int64_t> shape) {
  Index index;
  for (int64_t extent : shape)
    index.push_back(pool.addVariable(extent));
  return index;
}

static IndexExpr applyExpr(AffineExpr expr, ArrayRef<IndexExpr> loops) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return loops[dim.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  auto binary = cast<AffineBinaryOpExpr>(expr);
  IndexExpr lhs = applyExpr(binary.getLHS(), loops);
  IndexExpr rhs = applyExpr(binary.getRHS(), loops);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return lhs + rhs;
  case AffineExprKind::Mul:
    return rhs.isConstant() ? lhs * rhs.getConstant() : rhs * lhs.getConstant();
  case AffineExprKind::Mod:
    return lhs.mod(rhs.getConstant());
  case AffineExprKind::CeilDiv:
    return (lhs + rhs - 1).floorDiv(rhs.getConstant());
  default:
    return lhs.floorDiv(rhs.getConstant());
  }
}

Index snug::applyMap(AffineMap map, ArrayRef<IndexExpr> loops) {
  Index index;
  for (AffineExpr expr : map.getResults())
    index.push_back(applyExpr(expr, loops));
  return index;
}

std::optional<Index> snug::getViewSourceIndex(Operation *op,
                                              const Index &index) {
  // Group by group, so that no dimension's index passes through another's.
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op)) {
    Index source;
    for (const ReassociationIndices &group : expand.getReassociationIndices())
      source.push_back(
          linearize(ArrayRef(index).slice(group.front(), group.size()),
                    getShape(expand).slice(group.front(), group.size())));
    return source;
  }
  if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op)) {
    ArrayRef<int64_t> shape = getShape(collapse.getSrc());
    Index source;
    for (auto [position, group] :
         llvm::zip_equal(index, collapse.getReassociationIndices()))
      llvm::append_range(
          source,
          delinearize(position, shape.slice(group.front(), group.size())));
    source.resize(shape.size()); // A rank-0 result has no groups.
    return source;
  }

  auto slice = dyn_cast<tensor::ExtractSliceOp>(op);
  if (!slice || slice->getNumOperands() != 1)
    return std::nullopt;
  ArrayRef<int64_t> offsets = slice.getStaticOffsets();
  return addSliceIndex(Index(offsets.begin(), offsets.end()),
                       slice.getStaticStrides(), slice.getDroppedDims(), index);
}

Index snug::addSliceIndex(Index offsets, ArrayRef<int64_t> strides,
                          const llvm::SmallBitVector &dropped,
                          const Index &index) {
  auto next = index.begin();
  for (auto [dim, stride] : llvm::enumerate(strides))
    if (!dropped[dim])
      offsets[dim] = offsets[dim] + *next++ * stride;
  return offsets;
}

/// As `getStaticLoopRanges`, which is slow since it builds and inverts maps.
static SmallVector<int64_t> findExtents(linalg::GenericOp op) {
  SmallVector<int64_t> extents(op.getIteratorTypes().size());
  // Backwards, so that the first operand with a loop decides.
  for (auto [map, operand] : llvm::reverse(
           llvm::zip_equal(op.getIndexingMaps(), op->getOpOperands())))
    for (auto [expr, extent] :
         llvm::zip_equal(cast<AffineMapAttr>(map).getValue().getResults(),
                         op.getShape(&operand)))
      if (auto dim = dyn_cast<AffineDimExpr>(expr))
        extents[dim.getPosition()] = extent;
  return extents;
}

LoopNest::LoopNest(OpResult result)
    : op(cast<linalg::GenericOp>(result.getOwner())),
      outputMap(
          cast<AffineMapAttr>(op.getIndexingMaps()[op.getInputs().size() +
                                                   result.getResultNumber()])
              .getValue()),
      extents(findExtents(op)) {
  llvm::SmallBitVector isFixed(extents.size());
  for (auto [expr, extent] :
       llvm::zip_equal(outputMap.getResults(), getShape(result))) {
    auto dim = dyn_cast<AffineDimExpr>(expr);
    if (dim && !isFixed[dim.getPosition()])
      isFixed.set(dim.getPosition());
    else if (extent != 1)
      isDense = false;
  }
  for (auto [loop, extent] : llvm::enumerate(extents))
    if (!isFixed[loop] && extent != 1)
      serial.push_back(loop);
}

SmallVector<int64_t> LoopNest::getExtents(ArrayRef<unsigned> loops) const {
  return llvm::map_to_vector(loops,
                             [&](unsigned loop) { return extents[loop]; });
}

int64_t LoopNest::countIterations(ArrayRef<unsigned> loops) const {
  return llvm::product_of(getExtents(loops));
}

Index LoopNest::getLoops(const Index &index) const {
  Index loops(extents.size());
  for (auto [expr, coordinate] : llvm::zip_equal(outputMap.getResults(), index))
    if (auto dim = dyn_cast<AffineDimExpr>(expr))
      loops[dim.getPosition()] = coordinate;
  return loops;
}

void LoopNest::setLoops(Index &loops, ArrayRef<unsigned> group,
                        const IndexExpr &position) const {
  for (auto [loop, value] :
       llvm::zip_equal(group, delinearize(position, getExtents(group))))
    loops[loop] = value;
}

std::optional<IndexExpr> snug::tracePosition(Value tensor, const Index &index) {
  Operation *op = tensor.getDefiningOp();
  if (!op || isa<LoadOp>(op))
    return linearize(index, getShape(tensor));
  if (countElements(tensor) == 0)
    return std::nullopt;
  if (std::optional<Index> source = getViewSourceIndex(op, index))
    return tracePosition(op->getOperand(0), *source);

  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic || generic.getNumDpsInputs() != 1 ||
      generic.getNumResults() != 1)
    return std::nullopt;
  LoopNest nest(cast<OpResult>(tensor));
  OpOperand *input = generic.getDpsInputOperand(0);
  if (!nest.isElementwise() || generic.isScalar(input) ||
      generic.getBody()->getTerminator()->getOperand(0) !=
          generic.getMatchingBlockArgument(input))
    return std::nullopt;
  return tracePosition(
      input->get(),
      applyMap(generic.getMatchingIndexingMap(input), nest.getLoops(index)));
}
