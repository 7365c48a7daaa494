//===- ExpandAlgorithms.cpp - Algorithms as sweeps and generics -----------===//
// A scatter needs no atomics, and so gives the same bits in every run: all the
// updates of one element are applied by one invocation, in their order. That
// invocation walks a whole line or, where lines are too few to fill a GPU, one
// group of equal indices after a stable sort.
//===----------------------------------------------------------------------===//

#include "snug/Transforms/ExpandAlgorithms.h"

#include "Expansions.h"

#include "snug/Analysis/Index/Reductions.h"

using namespace mlir;
using namespace snug;

/// A GPU walks a line of this many updates in the time of a sort's dispatches.
constexpr int64_t maxWalkedUpdates = 256;
/// So many lines fill a GPU by themselves.
constexpr int64_t enoughLines = 8192;

AffineMap snug::getWordMap(Builder &builder, unsigned loops, unsigned rank,
                           int64_t word) {
  SmallVector<AffineExpr> results;
  for (unsigned loop = 0; loop < rank; ++loop)
    results.push_back(builder.getAffineDimExpr(loop));
  results.push_back(builder.getAffineConstantExpr(word));
  return AffineMap::get(loops, 0, results, builder.getContext());
}

ArithValue snug::getLoopIndex(ImplicitLocOpBuilder &body, unsigned loop) {
  return ArithValue(body, linalg::IndexOp::create(body, loop)).resize(32);
}

static bool isWorthSorting(ScatterOp op, const Target &target) {
  int64_t count = getShape(op.getUpdates())[op.getAxis()];
  // Sorted updates are read in any order, so one binding must hold them all.
  uint64_t sizeBytes =
      std::max<uint64_t>(*getSizeBytes(op.getUpdates().getType()),
                         countElements(op.getIndices()) * 2 * sizeof(int32_t));
  return target.tiling == Tiling::Gpu && count > maxWalkedUpdates &&
         countElements(op.getUpdates()) / count < enoughLines &&
         sizeBytes <= target.maxBindingBytes;
}

static Value expandScatter(ImplicitLocOpBuilder &builder, ScatterOp op,
                           const Target &target) {
  Value indices = op.getIndices(), destination = op.getDestination();
  if (isWorthSorting(op, target)) {
    int64_t length = getShape(op)[op.getAxis()];
    Value keys = mapElements(
        builder, indices, builder.getI32Type(), [&](ArithValue index) {
          return index.isBelowUnsigned(length).select(index.resize(32), -1);
        });
    // A combiner loops over equal indices, so it takes them in batches.
    indices = sortKeys(
        builder, keys, op.getAxis(),
        op.getCombiner().empty() ? INT64_MAX : maxSerialIterations, target);
  }
  // A budget sees that a constant is uploaded only where a dispatch reads it.
  if (isConstantLoad(skipReshapes(destination).getDefiningOp()))
    destination = mapElements(builder, destination, getElementTypeOrSelf(op),
                              [](ArithValue element) { return element; });
  auto sweep = ApplyUpdatesOp::create(builder, op.getType(), op.getAxis(),
                                      /*offset=*/0, op.getUpdates(), indices,
                                      destination);
  sweep.getCombiner().takeBody(op.getCombiner());
  return sweep;
}

bool snug::expandWithoutSweeps(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Tensors results;
  if (auto random = dyn_cast<RandomOp>(op))
    results = expand(builder, random);
  else if (countElements(op->getResult(0)) == 0)
    for (Value result : op->getResults())
      results.push_back(createEmptyLike(builder, result));
  else if (auto scatter = dyn_cast<ScatterOp>(op);
           scatter && countElements(scatter.getUpdates()) == 0)
    results = {scatter.getDestination()};
  else
    return false;
  IRRewriter(op).replaceOp(op, results);
  return true;
}

void snug::expandAlgorithms(Block &block, const Target &target) {
  for (Operation &op : llvm::make_early_inc_range(block))
    if (isAlgorithm(&op) && !expandWithoutSweeps(&op))
      shortenLines(&op, target);
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (!isAlgorithm(&op))
      continue;
    ImplicitLocOpBuilder builder(op.getLoc(), &op);
    Tensors results =
        TypeSwitch<Operation *, Tensors>(&op)
            .Case<SortOp, TopKOp>(
                [&](auto typed) { return expand(builder, typed, target); })
            .Case<ScanOp, FftOp>(
                [&](auto typed) { return expand(builder, typed); })
            .Case([&](ScatterOp scatter) {
              return Tensors{expandScatter(builder, scatter, target)};
            })
            .DefaultUnreachable("snug.random needs no sweep");
    IRRewriter(&op).replaceOp(&op, results);
  }
}
