//===- Scatters.cpp - Other dialects' scatters as snug.scatter ------------===//
// The dimensions from the first that a coordinate moves along to the last are
// merged into one axis. Those before and after it share their indices.
//===----------------------------------------------------------------------===//

#include "Scatters.h"

#include "ImportSteps.h"

#include "DynamicShapes.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Transforms/Rewrites.h"
#include "snug/Transforms/Scalar/ArithValue.h"

using namespace mlir;
using namespace snug;

/// For each slice and each of its elements in dimensions [first, end), the
/// place in those dimensions of the destination, or -1.
static Value findPlaces(ImplicitLocOpBuilder &builder,
                        const SliceScatter &scatter, int64_t count,
                        int64_t first, int64_t end) {
  ArrayRef<int64_t> sizes =
      ArrayRef(scatter.sliceShape).slice(first, end - first);
  auto depth = int64_t(scatter.dims.size());
  Value lists = createReshape(builder, builder.getLoc(), scatter.coordinates,
                              {count, depth});
  SmallVector<AffineMap> maps;
  for (int64_t number = 0; number < depth; ++number)
    maps.push_back(AffineMap::get(
        2, 0,
        {builder.getAffineDimExpr(0), builder.getAffineConstantExpr(number)},
        builder.getContext()));
  auto findPlace = [&](ImplicitLocOpBuilder &body, ValueRange list) -> Value {
    ArithValue element(body, linalg::IndexOp::create(body, 1));
    ArithValue place = element.like(0), isInside = place.equals(0);
    for (auto [number, size, stride] :
         llvm::enumerate(sizes, computeStrides(sizes))) {
      int64_t extent = getShape(scatter.destination)[first + number];
      ArithValue coordinate =
          element.apply<arith::DivUIOp>(stride).apply<arith::RemUIOp>(size);
      if (const int64_t *dim =
              llvm::find(scatter.dims, first + int64_t(number));
          dim != scatter.dims.end()) {
        ArithValue start = ArithValue(body, list[dim - scatter.dims.begin()])
                               .to<arith::IndexCastOp>(body.getIndexType());
        if (scatter.wrapsNegative)
          start = (start < 0).select(start + extent, start);
        coordinate = coordinate + start;
      }
      isInside = isInside & coordinate.isBelowUnsigned(extent);
      place = place * extent + coordinate;
    }
    return isInside.select(place, -1).resize(32);
  };
  return createElementwise(builder, {count, llvm::product_of(sizes)},
                           builder.getI32Type(),
                           SmallVector<Value>(depth, lists), maps, findPlace);
}

Value SliceScatter::create(ImplicitLocOpBuilder &builder,
                           Region &combiner) const {
  if (countElements(slices) == 0 || countElements(destination) == 0)
    return destination;
  ArrayRef<int64_t> shape = getShape(destination);
  int64_t first = std::ssize(shape), end = 0;
  for (int64_t dim = 0; dim < std::ssize(shape); ++dim) {
    if (!llvm::is_contained(dims, dim) && sliceShape[dim] == shape[dim])
      continue;
    first = std::min(first, dim);
    end = dim + 1;
  }
  int64_t outer = llvm::product_of(shape.take_front(first));
  int64_t inner = llvm::product_of(shape.drop_front(end));
  int64_t count = countElements(slices) / llvm::product_of(sliceShape);
  int64_t middle = llvm::product_of(sliceShape) / outer / inner;
  auto reshape = [&](Value tensor, ArrayRef<int64_t> sizes) {
    return createReshape(builder, builder.getLoc(), tensor, sizes);
  };

  Value updates = createElementwise(
      builder, {outer, count, middle * inner}, getElementTypeOrSelf(slices),
      reshape(slices, {count, outer, middle * inner}),
      {AffineMap::getPermutationMap(ArrayRef<unsigned>{1, 0, 2},
                                    builder.getContext())},
      [](ImplicitLocOpBuilder &, ValueRange values) { return values[0]; });
  updates = reshape(updates, {outer, count * middle, inner});
  Value indices = reshape(findPlaces(builder, *this, count, first, end),
                          {1, count * middle, 1});
  Value lines = reshape(
      destination, {outer, countElements(destination) / outer / inner, inner});
  auto scatter = ScatterOp::create(builder, lines.getType(), /*axis=*/1,
                                   updates, lines, indices);
  scatter.getCombiner().takeBody(combiner);
  return reshape(scatter, shape);
}

void snug::convertTosaScatters(ModuleOp module) {
  module.walk([](tosa::ScatterOp op) {
    Type element = getElementTypeOrSelf(op),
         index = getElementTypeOrSelf(op.getIndices());
    if (!element.isSignlessIntOrFloat() ||
        !(index.isSignlessInteger(32) || index.isSignlessInteger(64)) ||
        op.getValuesIn().getType() != op.getType() ||
        llvm::any_of(op->getOperandTypes(), isDynamic))
      return;
    IRRewriter rewriter(op);
    SmallVector<int64_t> shape(getShape(op.getIndices()));
    shape.push_back(1);
    Value indices =
        createReshape(rewriter, op.getLoc(), op.getIndices(), shape);
    rewriter.replaceOpWithNewOp<ScatterOp>(
        op, op.getType(), /*axis=*/1, op.getInput(), op.getValuesIn(), indices);
  });
}
