//===- MoveGather.cpp - Move a gather towards its tables ------------------===//

#include "snug/Transforms/Rewrites.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Index/ElementIndex.h"

using namespace mlir;
using namespace snug;

static SmallVector<Value> getClampedIndices(ImplicitLocOpBuilder &builder,
                                            tensor::ExtractOp gather) {
  SmallVector<int64_t> loops =
      cast<linalg::GenericOp>(gather->getParentOp()).getStaticLoopRanges();
  SmallVector<Value> indices;
  for (auto [index, extent] :
       llvm::zip_equal(gather.getIndices(), getShape(gather.getTensor()))) {
    auto loop = index.getDefiningOp<linalg::IndexOp>();
    indices.push_back(loop && loops[loop.getDim()] <= extent
                          ? index
                          : createRowNumber(builder, index, extent));
  }
  return indices;
}

static Value readReshape(ImplicitLocOpBuilder &builder, Operation *op,
                         ArrayRef<Value> indices) {
  Value source = op->getOperand(0);
  // A reshape from or to rank 0 has no groups.
  SmallVector<Value> inner(getShape(source).size(),
                           arith::ConstantIndexOp::create(builder, 0));
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op)) {
    for (auto [index, dims] :
         llvm::zip(inner, expand.getReassociationIndices()))
      index =
          createRowNumber(builder, indices.slice(dims.front(), dims.size()),
                          getShape(expand).slice(dims.front(), dims.size()));
    return tensor::ExtractOp::create(builder, source, inner);
  }
  for (auto [index, dims] :
       llvm::zip(indices,
                 cast<tensor::CollapseShapeOp>(op).getReassociationIndices())) {
    Value rest = index;
    for (int64_t dim : llvm::reverse(llvm::drop_begin(dims))) {
      Value extent =
          arith::ConstantIndexOp::create(builder, getShape(source)[dim]);
      inner[dim] = builder.createOrFold<arith::RemUIOp>(rest, extent);
      rest = builder.createOrFold<arith::DivUIOp>(rest, extent);
    }
    inner[dims.front()] = rest;
  }
  return tensor::ExtractOp::create(builder, source, inner);
}

static Value readGeneric(ImplicitLocOpBuilder &builder, OpResult result,
                         ArrayRef<Value> indices) {
  auto op = cast<linalg::GenericOp>(result.getOwner());
  AffineMap outputMap = op.getIndexingMapMatchingResult(result);
  SmallVector<Value> loops(op.getNumLoops());
  for (auto [dim, index] : llvm::enumerate(indices))
    loops[outputMap.getDimPosition(dim)] = index;
  IRMapping mapping;
  for (OpOperand &operand : op->getOpOperands()) {
    BlockArgument element = op.getMatchingBlockArgument(&operand);
    if (op.isScalar(&operand))
      mapping.map(element, operand.get());
    else if (!element.use_empty())
      mapping.map(element, tensor::ExtractOp::create(
                               builder, operand.get(),
                               *affine::expandAffineMap(
                                   builder, builder.getLoc(),
                                   op.getMatchingIndexingMap(&operand), loops))
                               .getResult());
  }
  for (Operation &inner : op.getBody()->without_terminator()) {
    if (auto loop = dyn_cast<linalg::IndexOp>(inner))
      mapping.map(loop.getResult(), loops[loop.getDim()]);
    else
      builder.clone(inner, mapping);
  }
  return mapping.lookupOrDefault(
      op.getBody()->getTerminator()->getOperand(result.getResultNumber()));
}

static Value readSlice(ImplicitLocOpBuilder &builder, tensor::ExtractSliceOp op,
                       ArrayRef<Value> indices) {
  llvm::SmallBitVector dropped = op.getDroppedDims();
  SmallVector<Value> inner;
  for (auto [dim, offset, stride] :
       llvm::enumerate(op.getStaticOffsets(), op.getStaticStrides())) {
    Value start = arith::ConstantIndexOp::create(builder, offset);
    inner.push_back(
        dropped[dim] ? start
                     : builder.createOrFold<arith::AddIOp>(
                           builder.createOrFold<arith::MulIOp>(
                               indices.consume_front(),
                               arith::ConstantIndexOp::create(builder, stride)),
                           start));
  }
  return tensor::ExtractOp::create(builder, op.getSource(), inner);
}

bool snug::moveGather(tensor::ExtractOp gather) {
  auto result = dyn_cast<OpResult>(gather.getTensor());
  if (!result || countElements(result) == 0)
    return false;
  Operation *op = result.getOwner();
  auto generic = dyn_cast<linalg::GenericOp>(op);
  auto slice = dyn_cast<tensor::ExtractSliceOp>(op);
  if (generic ? !generic.getIndexingMapMatchingResult(result).isPermutation()
      : slice ? op->getNumOperands() != 1
              : !isReshape(op))
    return false;
  ImplicitLocOpBuilder builder(gather.getLoc(), gather);
  SmallVector<Value> indices = getClampedIndices(builder, gather);
  gather.replaceAllUsesWith(generic ? readGeneric(builder, result, indices)
                            : slice ? readSlice(builder, slice, indices)
                                    : readReshape(builder, op, indices));
  eraseDeadOps(*gather->getBlock());
  return true;
}
