//===- Copies.cpp - The small dispatches around strips --------------------===//

#include "Copies.h"

#include "mlir/Transforms/RegionUtils.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Transforms/Rewrites.h"
#include "snug/Transforms/Scalar/ArithValue.h"

using namespace mlir;
using namespace snug;
using namespace snug::budget;

static Value createSmallDispatch(ImplicitLocOpBuilder &builder,
                                 Schedule schedule, ValueRange inputs,
                                 Value destination,
                                 function_ref<Value(Block &)> buildBody) {
  auto dispatch = DispatchOp::create(builder, schedule, inputs, destination);
  OpBuilder::InsertionGuard guard(builder);
  Block &body = dispatch.getBody().front();
  builder.setInsertionPointToEnd(&body);
  YieldOp::create(builder, buildBody(body));
  return dispatch.getResult(0);
}

Value budget::createTakeOut(ImplicitLocOpBuilder &builder, Value tensor,
                            const MovingBox &box, Value trip) {
  SmallVector<Value> inputs = {tensor};
  if (box.moves())
    inputs.push_back(trip);
  Value empty = tensor::EmptyOp::create(builder, box.first.sizes,
                                        getElementTypeOrSelf(tensor));
  return createSmallDispatch(
      builder, Schedule::Elementwise, inputs, empty, [&](Block &body) -> Value {
        SmallVector<OpFoldResult> offsets;
        for (auto [offset, step] :
             llvm::zip_equal(box.first.offsets, box.steps))
          offsets.push_back(
              step == 0 ? OpFoldResult(builder.getIndexAttr(offset))
                        : createMovingIndex(builder, builder.getLoc(),
                                            body.getArgument(1), offset, step));
        return builder.createOrFold<tensor::ExtractSliceOp>(
            body.getArgument(0), offsets,
            getAsIndexOpFoldResult(builder.getContext(), box.first.sizes),
            SmallVector<OpFoldResult>(offsets.size(), builder.getIndexAttr(1)));
      });
}

// A scatter with sorted records, which gives each element an invocation.
Value budget::createPutIn(ImplicitLocOpBuilder &builder, Value part,
                          Value tensor, unsigned dim, const MovingBox &box,
                          Value trip) {
  Value result = createSmallDispatch(
      builder, Schedule::Scatter, {part, trip}, tensor,
      [&](Block &body) -> Value {
        size_t rank = box.steps.size();
        SmallVector<int64_t> shape(rank, 1);
        shape[dim] = box.first.sizes[dim];
        shape.push_back(2);
        Value start =
            createMovingIndex(builder, builder.getLoc(), body.getArgument(1),
                              box.first.offsets[dim], box.steps[dim]);
        Value records = createElementwise(
            builder, shape, builder.getI32Type(), {}, {},
            [&](ImplicitLocOpBuilder &inner, ValueRange) -> Value {
              ArithValue row(inner, linalg::IndexOp::create(inner, dim));
              ArithValue word(inner, linalg::IndexOp::create(inner, rank));
              return word.equals(0)
                  .select(row + ArithValue(inner, start), row)
                  .to<arith::IndexCastOp>(inner.getI32Type());
            });
        return ApplyUpdatesOp::create(
            builder, tensor.getType(), dim, /*offset=*/0, body.getArgument(0),
            records, body.addArgument(tensor.getType(), builder.getLoc()));
      });
  attr::accumulates.mark(result.getDefiningOp());
  return result;
}

Value budget::createNextTrip(ImplicitLocOpBuilder &builder, Value trip) {
  Type type = builder.getI32Type();
  Value empty = tensor::EmptyOp::create(builder, ArrayRef<int64_t>(), type);
  return createSmallDispatch(
      builder, Schedule::Elementwise, trip ? ValueRange(trip) : ValueRange(),
      empty, [&](Block &body) -> Value {
        if (!trip)
          return arith::ConstantOp::create(
              builder, builder.getZeroAttr(empty.getType()));
        return mapElements(builder, body.getArgument(0), type,
                           [](ArithValue number) { return number + 1; });
      });
}

void budget::isolateLoop(LoopOp loop) {
  Region &region = loop.getBody();
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(region, captured);
  for (auto [position, value] : llvm::enumerate(captured)) {
    replaceAllUsesInRegionWith(
        value, region.insertArgument(position, value.getType(), value.getLoc()),
        region);
    loop.getInputsMutable().append(value);
  }
}
