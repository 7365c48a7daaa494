//===- Simplify.cpp - Canonicalize, where upstream is right ---------------===//

#include "ImportSteps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Dialect/Algorithms.h"
#include "snug/Transforms/Rewrites.h"

using namespace mlir;
using namespace snug;

static LogicalResult foldCastIntoExpose(ExposeOp op,
                                        PatternRewriter &rewriter) {
  auto cast = op.getValue().getDefiningOp<tensor::CastOp>();
  if (!tensor::canFoldIntoConsumerOp(cast))
    return failure();
  rewriter.modifyOpInPlace(
      op, [&] { op.getValueMutable().assign(cast.getSource()); });
  return success();
}

static LogicalResult foldCastsIntoConcat(tensor::ConcatOp op,
                                         PatternRewriter &rewriter) {
  SmallVector<Value> parts =
      llvm::map_to_vector(op.getInputs(), [](Value part) {
        auto cast = part.getDefiningOp<tensor::CastOp>();
        return tensor::canFoldIntoConsumerOp(cast) ? Value(cast.getSource())
                                                   : part;
      });
  if (llvm::equal(parts, op.getInputs()) ||
      failed(verifyCompatibleShape(
          op.getType(), tensor::ConcatOp::inferResultType(
                            op.getDim(), ValueRange(parts).getTypes()))))
    return failure();
  rewriter.modifyOpInPlace(op, [&] { op.getInputsMutable().assign(parts); });
  return success();
}

/// Upstream counts no trip where the distance between the bounds overflows, and
/// erases the loop. Counting from 0 in a wider type gives it nothing to miss.
static LogicalResult widenCounter(scf::ForOp op, PatternRewriter &rewriter) {
  APInt first, end, step;
  if (op.getUnsignedCmp() ||
      !matchPattern(op.getLowerBound(), m_ConstantInt(&first)) ||
      !matchPattern(op.getUpperBound(), m_ConstantInt(&end)) ||
      !matchPattern(op.getStep(), m_ConstantInt(&step)) || first.sge(end) ||
      !(end - first).isNegative() || !step.isStrictlyPositive())
    return failure();
  APInt trips = (end - first - 1).udiv(step) + 1;
  if (trips.getActiveBits() > 63)
    return failure();

  Location location = op.getLoc();
  Value counter = op.getInductionVar(), start = op.getLowerBound(),
        stride = op.getStep();
  Type wide = rewriter.getIntegerType(trips.getActiveBits() < 32 ? 32 : 64);
  auto constant = [&](uint64_t value) {
    return arith::ConstantIntOp::create(rewriter, location, wide, value);
  };
  rewriter.modifyOpInPlace(op, [&] {
    op.setLowerBound(constant(0));
    op.setUpperBound(constant(trips.getZExtValue()));
    op.setStep(constant(1));
    counter.setType(wide);
  });
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(counter.getUses()));
  rewriter.setInsertionPointToStart(op.getBody());
  Value number = getValueOrCreateCastToIndexLike(rewriter, location,
                                                 start.getType(), counter);
  Value value = arith::AddIOp::create(
      rewriter, location, start,
      arith::MulIOp::create(rewriter, location, number, stride));
  for (OpOperand *use : uses)
    rewriter.modifyOpInPlace(use->getOwner(), [&] { use->set(value); });
  return success();
}

/// `whole[outer][inner] = part`, which exporters write as a slice that is taken
/// out, changed and put back, becomes one insertion that touches only the part.
static LogicalResult mergeInsertions(tensor::InsertSliceOp outer,
                                     PatternRewriter &rewriter) {
  auto inner = outer.getSource().getDefiningOp<tensor::InsertSliceOp>();
  auto taken =
      inner ? inner.getDest().getDefiningOp<tensor::ExtractSliceOp>() : nullptr;
  if (!taken || taken.getSource() != outer.getDest() ||
      !taken.isSameAs(outer, std::equal_to<>()) || !outer.hasUnitStride() ||
      !inner.hasUnitStride() || inner->getBlock() != outer->getBlock() ||
      !outer.getType().hasStaticShape() || !inner.getType().hasStaticShape())
    return failure();

  SmallVector<OpFoldResult> offsets = outer.getMixedOffsets(),
                            sizes = outer.getMixedSizes();
  llvm::SmallBitVector dropped = outer.getDroppedDims();
  for (unsigned dim = 0, innerDim = 0; dim < offsets.size(); ++dim) {
    if (dropped[dim])
      continue;
    int64_t extent = outer.getStaticSizes()[dim];
    // Each offset is clamped by itself, so two of them cannot be added.
    if (inner.getStaticSizes()[innerDim] != extent) {
      if (extent != outer.getType().getDimSize(dim))
        return failure();
      offsets[dim] = inner.getMixedOffsets()[innerDim];
      sizes[dim] = inner.getMixedSizes()[innerDim];
    }
    ++innerDim;
  }
  rewriter.setInsertionPoint(inner);
  Value merged = tensor::InsertSliceOp::create(
      rewriter, inner.getLoc(), inner.getSource(), outer.getDest(), offsets,
      sizes, outer.getMixedStrides());
  rewriter.replaceOp(outer, merged);
  rewriter.replaceOpWithNewOp<tensor::ExtractSliceOp>(
      inner, inner.getType(), merged, taken.getMixedOffsets(),
      taken.getMixedSizes(), taken.getMixedStrides());
  return success();
}

/// A read at the loops' own indices becomes an operand, which fusion can see
/// through. Exporters write the broadcasts of dynamic shapes as such reads.
static LogicalResult turnReadIntoOperand(tensor::ExtractOp read,
                                         PatternRewriter &rewriter) {
  auto op = dyn_cast<linalg::GenericOp>(read->getParentOp());
  RankedTensorType type = read.getTensor().getType();
  if (!op || !op.hasPureTensorSemantics() || op.hasDynamicShape() ||
      !type.hasStaticShape() || type.getRank() == 0 ||
      !read.getTensor().getParentRegion()->isProperAncestor(&op.getRegion()))
    return failure();
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  SmallVector<AffineExpr> results;
  for (auto [index, size] :
       llvm::zip_equal(read.getIndices(), type.getShape())) {
    auto loop = index.getDefiningOp<linalg::IndexOp>();
    if (loop && loop->getParentOp() == op && extents[loop.getDim()] == size)
      results.push_back(rewriter.getAffineDimExpr(loop.getDim()));
    else if (size == 1 && matchPattern(index, m_Zero()))
      results.push_back(rewriter.getAffineConstantExpr(0));
    else
      return failure();
  }
  auto map = AffineMap::get(extents.size(), 0, results, op.getContext());
  Value element;
  rewriter.modifyOpInPlace(
      op, [&] { element = appendInput(op, read.getTensor(), map); });
  rewriter.replaceOp(read, element);
  return success();
}

/// Exporters write top-k as the first elements of a sort.
static LogicalResult shortenSort(SortOp op, PatternRewriter &rewriter) {
  RankedTensorType type = op.getInput().getType();
  uint64_t axis = op.getAxis();
  int64_t count = 0;
  for (Operation *user : op->getUsers()) {
    auto slice = dyn_cast<tensor::ExtractSliceOp>(user);
    if (!slice || user->getNumOperands() != 1 || !slice.hasUnitStride())
      return failure();
    count =
        std::max(count, slice.getStaticOffsets()[axis] +
                            std::max<int64_t>(slice.getStaticSizes()[axis], 1));
  }
  if (count >= type.getDimSize(axis))
    return failure();
  type = type.clone(withLength(type.getShape(), axis, count));
  rewriter.replaceOpWithNewOp<TopKOp>(
      op, type, type.clone(op.getIndices().getType().getElementType()), count,
      axis, !op.getDescending(), op.getIsUnsigned(), op.getInput());
  return success();
}

void snug::simplify(Operation *op) {
  MLIRContext *context = op->getContext();
  RewritePatternSet patterns(context);
  for (Dialect *dialect : context->getLoadedDialects())
    dialect->getCanonicalizationPatterns(patterns);
  for (RegisteredOperationName name : context->getRegisteredOperations())
    name.getCanonicalizationPatterns(patterns, context);
  patterns.add(foldCastIntoExpose)
      .add(foldCastsIntoConcat)
      .add(mergeInsertions)
      .add(shortenSort)
      .add(turnReadIntoOperand)
      .add(widenCounter, /*benefit=*/100);
  foldAndMerge(op, std::move(patterns));
}
