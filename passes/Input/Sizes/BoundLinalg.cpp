//===- BoundLinalg.cpp - Loop nests at their bounds -----------------------===//
// Each loop runs to its bound. Along a parallel loop, dirty elements only make
// dirty results. Along a reduced one they are replaced, in a way that keeps the
// op what the schedules look for: a contraction's factors become 0, a term that
// may be joined in any order becomes neutral, and any other body is passed
// over.
//===----------------------------------------------------------------------===//

#include "Bounder.h"

#include "../ImportSteps.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Analysis/Index/Reductions.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace snug;

void Bounder::boundElementwise(Operation *op) {
  SmallVector<OpOperand *> tensors;
  for (OpOperand &operand : op->getOpOperands())
    if (isa<TensorType>(operand.get().getType()))
      tensors.push_back(&operand);
  Sizes sizes = getSizes(tensors.front()->get());
  Shape shape(getShape(tensors.front()->get()));
  for (OpOperand *operand : tensors) {
    for (auto [size, extent, own, ownExtent] :
         llvm::zip_equal(sizes, shape, getSizes(operand->get()),
                         getShape(operand->get()))) {
      size = requireEqual(size, own);
      extent = size.getConstant().value_or(std::min(extent, ownExtent));
    }
  }
  for (OpOperand *operand : tensors)
    operand->set(fit(operand->get(), shape));
  for (Value result : op->getResults())
    retype(result, shape, sizes);
}

void Bounder::fitOperands(linalg::LinalgOp op, const Sizes &loops,
                          const Shape &extents) {
  IndexPool indices;
  Index variables = addVariables(indices, extents);
  Sizes last;
  SizeExpr runs = 1;
  for (const SizeExpr &size : loops) {
    last.push_back(size - 1);
    runs = pool.min(runs, pool.isLess(0, size));
  }
  for (OpOperand &operand : op->getOpOperands()) {
    if (op.isScalar(&operand))
      continue;
    AffineMap map = op.getMatchingIndexingMap(&operand);
    Sizes sizes = getSizes(operand.get());
    Shape shape(getShape(operand.get()));
    for (auto [expr, index, size, extent] : llvm::zip_equal(
             map.getResults(), applyMap(map, variables), sizes, shape)) {
      if (auto dim = dyn_cast<AffineDimExpr>(expr)) {
        size = loops[dim.getPosition()];
        extent = extents[dim.getPosition()];
        continue;
      }
      llvm::SaveAndRestore reached(isReached, pool.min(isReached, runs));
      requireAtMost(evaluate(expr, last, {}) + 1, size, "an operand");
      extent = std::max(extent, index.getHighest() + 1);
    }
    operand.set(relabel(operand.get(), shape, sizes));
  }
}

/// Masks the operands if `term` is a product of two, and tells if it was.
bool Bounder::maskFactors(linalg::GenericOp op, Value term,
                          ArrayRef<unsigned> reduced) {
  Operation *product = term.getDefiningOp();
  if (!isa_and_nonnull<arith::MulFOp, arith::MulIOp>(product))
    return false;
  SmallVector<std::pair<OpOperand *, SmallVector<unsigned>>> factors;
  for (Value factor : product->getOperands()) {
    OpOperand *input = getFactorInput(op, factor);
    if (!input)
      return false;
    SmallVector<unsigned> dims;
    for (unsigned loop : reduced) {
      std::optional<unsigned> dim =
          op.getMatchingIndexingMap(input).getResultPosition(
              builder.getAffineDimExpr(loop));
      if (!dim)
        return false;
      dims.push_back(*dim);
    }
    factors.emplace_back(input, dims);
  }
  for (auto &[input, dims] : factors)
    input->set(mask(input->get(), dims,
                    builder.getZeroAttr(getElementTypeOrSelf(input->get()))));
  return true;
}

void Bounder::maskReduction(linalg::GenericOp op, const Sizes &loops,
                            ArrayRef<unsigned> reduced) {
  std::optional<Accumulation> sum = Accumulation::matchBody(op);
  if (sum && isa<arith::AddFOp, arith::AddIOp>(sum->combiner) &&
      maskFactors(op, sum->term, reduced))
    return;
  SmallVector<Value> ends =
      llvm::map_to_vector(reduced, [&](unsigned loop) -> Value {
        return createValue(loops[loop]);
      });
  OpBuilder::InsertionGuard guard(builder);
  Operation *yield = op.getBody()->getTerminator();
  builder.setInsertionPoint(sum ? sum->combiner : yield);
  Value isReal = createIsReal(reduced, ends);
  if (sum) {
    Value neutral = arith::ConstantOp::create(builder, sum->neutral);
    sum->combiner->replaceUsesOfWith(
        sum->term,
        arith::SelectOp::create(builder, isReal, sum->term, neutral));
    return;
  }
  for (auto [next, running] :
       llvm::zip_equal(yield->getOpOperands(), op.getRegionOutputArgs()))
    next.set(arith::SelectOp::create(builder, isReal, next.get(), running));
}

/// A loop in the body might never end on dirty elements, so it is not entered.
void Bounder::guardLoops(linalg::GenericOp op, const Sizes &loops) {
  SmallVector<unsigned> varying;
  SmallVector<Value> ends;
  for (auto [loop, size] : llvm::enumerate(loops)) {
    if (size.varies()) {
      varying.push_back(loop);
      ends.push_back(createValue(size));
    }
  }
  if (varying.empty())
    return;
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(op.getBody());
  ArithValue isReal(builder, createIsReal(varying, ends));
  op.walk([&](scf::ForOp loop) {
    if (loop.getStaticTripCount())
      return;
    builder.setInsertionPoint(loop);
    loop.setUpperBound(arith::SelectOp::create(
        builder, isReal, loop.getUpperBound(), loop.getLowerBound()));
  });
  op.walk([&](scf::ConditionOp test) {
    builder.setInsertionPoint(test);
    test.getConditionMutable().set(isReal &
                                   ArithValue(builder, test.getCondition()));
  });
}

void Bounder::boundLinalg(linalg::LinalgOp op) {
  if (!op.hasPureTensorSemantics() ||
      !llvm::all_of(op.getIndexingMapsArray(), hasPositiveDivisors))
    return void(refuse() << "unsupported op '" << op->getName()
                         << "': it must work on tensors, through affine maps "
                            "with positive divisors");
  SmallVector<std::optional<SizeExpr>> found(op.getNumLoops());
  Shape extents(op.getNumLoops(), INT64_MAX);
  for (OpOperand &operand : op->getOpOperands()) {
    if (op.isScalar(&operand))
      continue;
    for (auto [expr, size, extent] :
         llvm::zip_equal(op.getMatchingIndexingMap(&operand).getResults(),
                         getSizes(operand.get()), getShape(operand.get()))) {
      auto dim = dyn_cast<AffineDimExpr>(expr);
      if (!dim)
        continue;
      std::optional<SizeExpr> &loop = found[dim.getPosition()];
      loop = requireEqual(loop.value_or(size), size);
      int64_t &most = extents[dim.getPosition()];
      most = loop->getConstant().value_or(std::min(most, extent));
    }
  }
  if (hasFailed)
    return;
  Sizes loops = llvm::map_to_vector(found, [](auto &size) { return *size; });
  fitOperands(op, loops, extents);
  passOn(op.getDpsInits(), op->getResults());

  SmallVector<unsigned> reduced;
  for (auto [loop, size] : llvm::enumerate(loops))
    if (size.varies() &&
        llvm::any_of(op.getDpsInitsMutable(), [&](OpOperand &init) {
          return !op.getMatchingIndexingMap(&init).getResultPosition(
              builder.getAffineDimExpr(loop));
        }))
      reduced.push_back(loop);
  bool hasLoops = op->walk([](LoopLikeOpInterface) {
                      return WalkResult::interrupt();
                    }).wasInterrupted();
  if (reduced.empty() && !hasLoops)
    return;

  auto generic = dyn_cast<linalg::GenericOp>(op.getOperation());
  if (!generic) {
    generic = linalg::GenericOp::create(
        builder, op->getResultTypes(), op.getDpsInputs(), op.getDpsInits(),
        op.getIndexingMapsArray(), op.getIteratorTypesArray());
    generic.getRegion().takeBody(op->getRegion(0));
    passOn(generic.getOutputs(), generic.getResults());
    for (auto [old, result] :
         llvm::zip_equal(op->getResults(), generic.getResults())) {
      madeStatic.insert(result);
      old.replaceAllUsesWith(result);
    }
    replaced.push_back(op);
    builder.setInsertionPoint(generic);
  }
  if (!reduced.empty())
    maskReduction(generic, loops, reduced);
  if (hasLoops)
    guardLoops(generic, loops);
}
