//===- DecomposeTensorOps.cpp - Tensor ops in terms of simpler ones -------===//
// Runs before the check of support, since some of the results are loops. An op
// with a dynamic shape is left for that check to report.
//===----------------------------------------------------------------------===//

#include "ImportSteps.h"
#include "PropagateShapes.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Transforms/Rewrites.h"
#include "snug/Transforms/Scalar/ArithValue.h"

using namespace mlir;
using namespace snug;

using Values = SmallVector<Value>;

/// A search of this many places costs about as much as a dispatch.
constexpr int64_t maxSearchedPlaces = 1 << 16;

static ArithValue getIndex(ImplicitLocOpBuilder &builder, OpFoldResult value) {
  ArithValue number(builder, getValueOrCreateConstantIndexOp(
                                 builder, builder.getLoc(), value));
  return number.to<arith::IndexCastOp>(builder.getIndexType());
}

static ArithValue getIndex(ImplicitLocOpBuilder &builder, int64_t value) {
  return getIndex(builder, builder.getIndexAttr(value));
}

static ArithValue extract(ImplicitLocOpBuilder &builder, Value tensor,
                          ValueRange index) {
  return {builder, tensor::ExtractOp::create(builder, tensor, index)};
}

static Value generate(ImplicitLocOpBuilder &builder, Value like,
                      function_ref<Value(ValueRange)> compute) {
  return tensor::GenerateOp::create(
      builder, like.getType(), ValueRange(),
      [&](OpBuilder &inner, Location, ValueRange index) {
        OpBuilder::InsertionGuard guard(builder);
        builder.restoreInsertionPoint(inner.saveInsertionPoint());
        tensor::YieldOp::create(builder, compute(index));
      });
}

//===----------------------------------------------------------------------===//
// Gathers and scatters
//===----------------------------------------------------------------------===//

/// Entry `number` of the coordinates at `position` in `lists`.
static Value readCoordinate(ImplicitLocOpBuilder &builder, Value lists,
                            Values position, int64_t number) {
  position.push_back(getIndex(builder, number));
  return getIndex(builder, Value(extract(builder, lists, position)));
}

static Value decompose(ImplicitLocOpBuilder &builder, tensor::GatherOp op) {
  size_t listRank = op.getIndicesType().getRank() - 1;
  size_t rank = op.getSourceType().getRank();
  return generate(builder, op, [&](ValueRange index) -> Value {
    Values source(index.drop_front(listRank));
    bool dropsDims = source.size() < rank;
    for (auto [number, dim] : llvm::enumerate(op.getGatherDims())) {
      if (dropsDims)
        source.insert(source.begin() + dim, Value());
      source[dim] = readCoordinate(builder, op.getIndices(),
                                   index.take_front(listRank), number);
    }
    return extract(builder, op.getSource(), source);
  });
}

/// For each of `places`, the last row of `lists` that names it, or -1.
static Value findWriters(ImplicitLocOpBuilder &builder, Value lists,
                         ArrayRef<int64_t> places) {
  unsigned rank = places.size();
  SmallVector<AffineMap> maps;
  for (unsigned dim = 0; dim < rank; ++dim)
    maps.push_back(AffineMap::get(
        rank + 1, 0,
        {builder.getAffineDimExpr(rank), builder.getAffineConstantExpr(dim)},
        builder.getContext()));
  maps.push_back(builder.getMultiDimIdentityMap(rank + 1).dropResult(rank));
  SmallVector<utils::IteratorType> kinds(rank, utils::IteratorType::parallel);
  kinds.push_back(utils::IteratorType::reduction);
  Value none = tensor::SplatOp::create(
      builder, arith::ConstantIntOp::create(builder, -1, 32), places);
  auto findLast = [&](OpBuilder &body, Location location, ValueRange values) {
    ImplicitLocOpBuilder inner(location, body);
    ArithValue row =
        ArithValue(inner, linalg::IndexOp::create(inner, rank)).resize(32);
    for (auto [dim, extent] : llvm::enumerate(places))
      row = getIndex(inner, values[dim])
                .apply<arith::MaxSIOp>(0)
                .apply<arith::MinSIOp>(extent - 1)
                .equals(ArithValue(inner, linalg::IndexOp::create(inner, dim)))
                .select(row, -1);
    linalg::YieldOp::create(inner, Value(row.apply<arith::MaxSIOp>(
                                       ArithValue(inner, values.back()))));
  };
  return linalg::GenericOp::create(builder, none.getType(), Values(rank, lists),
                                   none, maps, kinds, findLast)
      .getResult(0);
}

/// `slices` has one slice, of the destination's rank, for each row of `lists`.
static Value insertInTurn(ImplicitLocOpBuilder &builder, tensor::ScatterOp op,
                          Value slices, Value lists) {
  auto loop = scf::ForOp::create(
      builder, getIndex(builder, 0), getIndex(builder, getShape(lists)[0]),
      getIndex(builder, 1), ValueRange(op.getDest()));
  builder.setInsertionPointToStart(loop.getBody());
  Value row = loop.getInductionVar();
  ArrayRef<int64_t> shape = getShape(slices).drop_front();
  Value slice = generate(
      builder,
      tensor::EmptyOp::create(builder, shape, getElementTypeOrSelf(op)),
      [&](ValueRange index) -> Value {
        Values position = {row};
        llvm::append_range(position, index);
        return extract(builder, slices, position);
      });
  SmallVector<OpFoldResult> offsets(shape.size(), builder.getIndexAttr(0));
  for (auto [number, dim] : llvm::enumerate(op.getScatterDims()))
    offsets[dim] = readCoordinate(builder, lists, {row}, number);
  Value next = tensor::InsertSliceOp::create(
      builder, slice, loop.getRegionIterArg(0), offsets,
      getAsIndexOpFoldResult(builder.getContext(), shape),
      SmallVector<OpFoldResult>(shape.size(), builder.getIndexAttr(1)));
  scf::YieldOp::create(builder, next);
  return loop.getResult(0);
}

/// An invocation writes only its own elements, so each place looks for the
/// slice that lands on it. Where places are too many, slices go one by one.
static Value decompose(ImplicitLocOpBuilder &builder, tensor::ScatterOp op) {
  if (countElements(op.getSource()) == 0)
    return op.getDest();
  ArrayRef<int64_t> dims = op.getScatterDims();
  int64_t count = countElements(op.getIndices()) / dims.size();
  SmallVector<int64_t> shape(getShape(op)), places;
  for (int64_t dim : dims)
    places.push_back(std::exchange(shape[dim], 1));
  shape.insert(shape.begin(), count);
  Value slices = createReshape(builder, op.getLoc(), op.getSource(), shape);
  Value lists = createReshape(builder, op.getLoc(), op.getIndices(),
                              {count, int64_t(dims.size())});
  if (llvm::product_of(places) > maxSearchedPlaces)
    return insertInTurn(builder, op, slices, lists);

  Value writers = findWriters(builder, lists, places);
  return generate(builder, op, [&](ValueRange index) -> Value {
    Values source(index), place;
    for (int64_t dim : dims)
      place.push_back(std::exchange(source[dim], getIndex(builder, 0)));
    ArithValue row = getIndex(builder, Value(extract(builder, writers, place)));
    source.insert(source.begin(), row);
    ArithValue old = extract(builder, op.getDest(), index);
    return (row < 0).select(old, extract(builder, slices, source));
  });
}

//===----------------------------------------------------------------------===//
// Slices with strides that are known only at run time
//===----------------------------------------------------------------------===//

static Value decompose(ImplicitLocOpBuilder &builder,
                       tensor::ExtractSliceOp op) {
  if (op.getStrides().empty())
    return nullptr;
  return generate(builder, op, [&](ValueRange index) -> Value {
    Values source;
    auto next = index.begin();
    for (auto [dim, offset, stride] :
         llvm::enumerate(op.getMixedOffsets(), op.getMixedStrides())) {
      ArithValue start = getIndex(builder, offset);
      source.push_back(op.getDroppedDims()[dim]
                           ? start
                           : start + getIndex(builder, stride) *
                                         getIndex(builder, *next++));
    }
    return extract(builder, op.getSource(), source);
  });
}

static Value decompose(ImplicitLocOpBuilder &builder,
                       tensor::InsertSliceOp op) {
  if (op.getStrides().empty())
    return nullptr;
  return generate(builder, op, [&](ValueRange index) -> Value {
    ArithValue isInside(builder, arith::ConstantIntOp::create(builder, 1, 1));
    Values source;
    for (auto [dim, offset, size, stride] : llvm::enumerate(
             op.getMixedOffsets(), op.getStaticSizes(), op.getMixedStrides())) {
      ArithValue distance =
          getIndex(builder, index[dim]) - getIndex(builder, offset);
      ArithValue step = getIndex(builder, stride);
      ArithValue count = distance / step.equals(0).select(1, step);
      isInside = isInside & (count * step).equals(distance) &
                 count.isBelowUnsigned(size);
      if (!op.getDroppedDims()[dim])
        source.push_back(count);
    }
    ArithValue old = extract(builder, op.getDest(), index);
    return isInside.select(extract(builder, op.getSource(), source), old);
  });
}

//===----------------------------------------------------------------------===//
// The rest
//===----------------------------------------------------------------------===//

static void serialize(RewriterBase &rewriter, scf::ForallOp op) {
  auto buildBody = [&](OpBuilder &inner, Location, ValueRange counters,
                       ValueRange outputs) {
    IRMapping mapping;
    mapping.map(op.getInductionVars(), counters);
    mapping.map(op.getRegionOutArgs(), outputs);
    for (Operation &step : op.getBody()->without_terminator())
      inner.clone(step, mapping);
    for (Operation &step : op.getTerminator().getYieldingOps()) {
      auto insert =
          cast<tensor::ParallelInsertSliceOp>(inner.clone(step, mapping));
      mapping.map(cast<tensor::ParallelInsertSliceOp>(step).getDest(),
                  tensor::InsertSliceOp::create(
                      inner, step.getLoc(), insert.getSource(),
                      insert.getDest(), insert.getMixedOffsets(),
                      insert.getMixedSizes(), insert.getMixedStrides()));
      insert.erase();
    }
    return llvm::map_to_vector(op.getRegionOutArgs(), [&](Value output) {
      return mapping.lookup(output);
    });
  };
  Values first = op.getLowerBound(rewriter), end = op.getUpperBound(rewriter);
  rewriter.replaceOp(op, scf::buildLoopNest(rewriter, op.getLoc(), first, end,
                                            op.getStep(rewriter),
                                            op.getOutputs(), buildBody)
                             .results);
}

void snug::decomposeTensorOps(ModuleOp module) {
  module.walk([](Operation *op) {
    if (llvm::any_of(op->getOperandTypes(), isDynamic) ||
        llvm::any_of(op->getResultTypes(), isDynamic))
      return;
    IRRewriter rewriter(op);
    TypeSwitch<Operation *>(op)
        .Case<tensor::GatherOp, tensor::ScatterOp, tensor::ExtractSliceOp,
              tensor::InsertSliceOp>([&](auto typed) {
          ImplicitLocOpBuilder builder(op->getLoc(), op);
          if (Value replacement = decompose(builder, typed))
            rewriter.replaceOp(op, replacement);
        })
        .Case([&](scf::ForallOp loop) {
          if (llvm::all_of(loop.getTerminator().getYieldingOps(),
                           llvm::IsaPred<tensor::ParallelInsertSliceOp>))
            serialize(rewriter, loop);
        })
        .Case([&](linalg::PackOp pack) {
          if (pack.hasPureTensorSemantics())
            (void)linalg::lowerPack(rewriter, pack,
                                    /*lowerPadLikeWithInsertSlice=*/false);
        })
        .Case([&](linalg::UnPackOp unpack) {
          if (unpack.hasPureTensorSemantics())
            (void)linalg::lowerUnPack(rewriter, unpack,
                                      /*lowerUnpadLikeWithExtractSlice=*/false);
        })
        .Case([&](linalg::WinogradFilterTransformOp transform) {
          (void)linalg::decomposeWinogradFilterTransformOp(rewriter, transform);
        })
        .Case([&](linalg::WinogradInputTransformOp transform) {
          (void)linalg::decomposeWinogradInputTransformOp(rewriter, transform);
        })
        .Case([&](linalg::WinogradOutputTransformOp transform) {
          (void)linalg::decomposeWinogradOutputTransformOp(rewriter, transform);
        });
  });
}
