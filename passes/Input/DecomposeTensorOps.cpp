//===- DecomposeTensorOps.cpp - Tensor ops in terms of simpler ones -------===//
// Runs before the check of support, since some of the results are loops. An op
// with a dynamic shape is left for that check to report.
//===----------------------------------------------------------------------===//

#include "DynamicShapes.h"
#include "ImportSteps.h"
#include "Scatters.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Transforms/Rewrites.h"
#include "snug/Transforms/Scalar/ArithValue.h"

using namespace mlir;
using namespace snug;

using Values = SmallVector<Value>;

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

static Value decompose(ImplicitLocOpBuilder &builder, tensor::ScatterOp op) {
  SmallVector<int64_t> sliceShape(getShape(op));
  for (int64_t dim : op.getScatterDims())
    sliceShape[dim] = 1;
  Region overwrites;
  return SliceScatter{op.getDest(), op.getSource(), sliceShape, op.getIndices(),
                      op.getScatterDims()}
      .create(builder, overwrites);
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
