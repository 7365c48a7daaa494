//===- SeparateStatistics.cpp - Reduce an image line by line --------------===//
// A norm over a whole image is one dispatch that needs all of it at once. Here
// it becomes a pass for each statistic and a pass that applies them. A result
// for each line is small, so the passes need no running sums, and each is an
// ordinary dispatch that strips can cut.
//===----------------------------------------------------------------------===//

#include "Fusion.h"

#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Index/Reductions.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Passes/SplitReductions.h"
#include "snug/Transforms/Rewrites.h"
#include "snug/Transforms/Strips.h"

using namespace mlir;
using namespace snug;

/// Shorter reductions are those of a layer norm or a softmax, whose strips hold
/// whole rows anyway.
constexpr int64_t minImageLength = 1024, minSignalLength = 16384;
/// The terms that go into one partial result.
constexpr int64_t minLineLength = 32, maxLineLength = 4096, chunkLength = 256;

static bool reducesImage(linalg::GenericOp op) {
  if (!Accumulation::match(op))
    return false;
  LoopNest nest(op->getOpResult(0));
  int64_t length = nest.countIterations(nest.serial);
  // A product has more terms than any operand has elements.
  return length >=
             (nest.serial.size() > 1 ? minImageLength : minSignalLength) &&
         llvm::any_of(op.getDpsInputs(), [&](Value input) {
           return isa<TensorType>(input.getType()) &&
                  countElements(input) >= llvm::product_of(nest.extents);
         });
}

/// Reduces `terms` into `init`, whose map over their dimensions is `map`.
static Value createReduction(ImplicitLocOpBuilder &builder, Value terms,
                             Value init, AffineMap map,
                             const Accumulation &accumulation) {
  SmallVector<utils::IteratorType> iterators;
  for (unsigned loop : llvm::seq(map.getNumDims()))
    iterators.push_back(map.isFunctionOfDim(loop)
                            ? utils::IteratorType::parallel
                            : utils::IteratorType::reduction);
  auto combine = [&](OpBuilder &inner, Location location, ValueRange values) {
    Operation *combiner = inner.clone(*accumulation.combiner);
    combiner->setOperands(values);
    linalg::YieldOp::create(inner, location, combiner->getResults());
  };
  return linalg::GenericOp::create(
             builder, init.getType(), terms, init,
             {builder.getMultiDimIdentityMap(map.getNumDims()), map}, iterators,
             combine)
      .getResult(0);
}

/// With its own copy of what leads to them, so that none of that is stored.
static Value createTerms(ImplicitLocOpBuilder &builder, linalg::GenericOp op,
                         const LoopNest &nest) {
  Subgraph sources(op.getResult(0), [&](Value value) {
    return value != op.getResult(0) && isReduction(value.getDefiningOp());
  });
  IRMapping same;
  auto terms = sources.clone(builder, same).getDefiningOp<linalg::GenericOp>();
  Accumulation accumulation = *Accumulation::matchBody(terms);
  accumulation.combiner->replaceAllUsesWith(ValueRange(accumulation.term));
  accumulation.combiner->erase();

  OpBuilder before(terms);
  Value empty = tensor::EmptyOp::create(before, op.getLoc(), nest.extents,
                                        accumulation.neutral.getType());
  SmallVector<AffineMap> maps = terms.getIndexingMapsArray();
  maps.back() = builder.getMultiDimIdentityMap(nest.extents.size());
  terms.getOutputsMutable().assign(empty);
  terms.getResult(0).setType(empty.getType());
  terms.setIndexingMapsAttr(builder.getAffineMapArrayAttr(maps));
  terms.setIteratorTypesAttr(builder.getArrayAttr(SmallVector<Attribute>(
      nest.extents.size(),
      linalg::IteratorTypeAttr::get(op.getContext(),
                                    utils::IteratorType::parallel))));
  return terms.getResult(0);
}

static void reduceByLines(linalg::GenericOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  LoopNest nest(op->getOpResult(0));
  Accumulation accumulation = *Accumulation::match(op);
  Value neutral = arith::ConstantOp::create(builder, accumulation.neutral);
  Value terms = createTerms(builder, op, nest);

  // A line is the innermost loops, of which the outermost may be cut in chunks.
  ArrayRef<unsigned> line = ArrayRef(nest.serial).take_back();
  while (nest.countIterations(line) < minLineLength)
    line = ArrayRef(nest.serial).take_back(line.size() + 1);
  SmallVector<int64_t> shape(nest.extents);
  SmallVector<AffineExpr> exprs(
      builder.getMultiDimIdentityMap(shape.size()).getResults());
  for (unsigned loop : line) {
    shape[loop] = 1;
    exprs[loop] = builder.getAffineConstantExpr(0);
  }
  if (nest.countIterations(line) > maxLineLength ||
      line.size() == nest.serial.size()) {
    unsigned loop = line.front();
    int64_t chunk = chunkLength / nest.countIterations(line.drop_front());
    shape[loop] = llvm::divideCeilSigned(nest.extents[loop], chunk);
    SmallVector<OpFoldResult> low(shape.size(), builder.getIndexAttr(0)),
        high = low;
    high[loop] = builder.getIndexAttr(shape[loop] * chunk - nest.extents[loop]);
    if (nest.extents[loop] % chunk != 0)
      terms = tensor::PadOp::create(builder, Type(), terms, low, high, neutral);
    terms = splitAxis(builder, terms, loop, chunk);
    exprs[loop] = builder.getAffineDimExpr(loop);
    for (AffineExpr &expr : llvm::drop_begin(exprs, loop + 1))
      expr = expr.shiftDims(shape.size(), 1);
  }
  Value lines = createReduction(
      builder, terms, tensor::SplatOp::create(builder, neutral, shape),
      AffineMap::get(getShape(terms).size(), 0, exprs, op.getContext()),
      accumulation);
  op.getResult(0).replaceAllUsesWith(createReduction(
      builder, lines, op.getOutputs().front(), nest.outputMap, accumulation));
}

bool snug::separateStatistics(Block &block) {
  bool hasChanged = false;
  for (auto dispatch : llvm::to_vector(block.getOps<DispatchOp>())) {
    if (!canCutIntoStrips(dispatch) ||
        dispatch.getSchedule() == Schedule::Attention)
      continue;
    auto reductions = llvm::filter_to_vector(
        getReductions(dispatch.getBody().front()), reducesImage);
    if (reductions.empty())
      continue;
    llvm::for_each(reductions, reduceByLines);
    fuseAnew(dispatch, getTarget(dispatch));
    inlineBody(dispatch, dispatch.getInputs());
    hasChanged = true;
  }
  eraseDeadOps(block);
  return hasChanged;
}
