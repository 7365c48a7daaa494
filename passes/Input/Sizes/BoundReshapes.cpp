//===- BoundReshapes.cpp - Reshapes at their bounds -----------------------===//
// The dimensions fall into groups that hold the same elements before and after.
// If only the outermost dimension of each group varies, the real elements lie
// together at its start, and the reshape stays a view. Otherwise dirty ones lie
// between them, and it becomes a gather.
//===----------------------------------------------------------------------===//

#include "Bounder.h"

#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Transforms/Rewrites.h"

#include <numeric>

using namespace mlir;
using namespace snug;

static SizeExpr multiplyAll(ArrayRef<SizeExpr> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), SizeExpr(1),
                         std::multiplies<>());
}

namespace {
/// Neighbouring dimensions on one side of a reshape.
struct DimGroup {
  DimGroup(ArrayRef<SizeExpr> all, size_t begin, size_t end)
      : dims(llvm::seq<int64_t>(begin, end).begin(),
             llvm::seq<int64_t>(begin, end).end()),
        outer(begin) {
    while (outer + 1 < end && all[outer] == 1)
      ++outer;
    inner = multiplyAll(all.slice(outer + 1, end - outer - 1)).getConstant();
  }

  ReassociationIndices dims;
  /// The first dimension that is not 1.
  size_t outer;
  /// The product of those after it, unless that varies.
  std::optional<int64_t> inner;
};
} // namespace

/// Neither side has rank 0.
static SmallVector<std::pair<DimGroup, DimGroup>>
groupDims(ArrayRef<SizeExpr> from, ArrayRef<SizeExpr> to) {
  SmallVector<std::pair<DimGroup, DimGroup>> groups;
  size_t fromBegin = 0, toBegin = 0;
  auto close = [&](size_t fromEnd, size_t toEnd) {
    groups.emplace_back(DimGroup(from, fromBegin, fromEnd),
                        DimGroup(to, toBegin, toEnd));
    std::tie(fromBegin, toBegin) = std::pair(fromEnd, toEnd);
  };
  for (size_t i = 1; i < from.size(); ++i) {
    for (size_t j = toBegin + 1; j < to.size(); ++j) {
      if (multiplyAll(from.take_front(i)) == multiplyAll(to.take_front(j)) ||
          multiplyAll(from.drop_front(i)) == multiplyAll(to.drop_front(j))) {
        close(i, j);
        break;
      }
    }
  }
  close(from.size(), to.size());
  return groups;
}

Value Bounder::reshape(Value tensor, const Sizes &sizes) {
  requireEqual(multiplyAll(getSizes(tensor)), multiplyAll(sizes));
  if (getSizes(tensor) != sizes)
    if (Value earlier = reshapeSources.lookup(tensor))
      tensor = earlier;
  Sizes old = getSizes(tensor);
  if (old == sizes)
    return tensor;
  Shape shape = getBounds(sizes), oldShape(getShape(tensor));
  Type element = getElementTypeOrSelf(tensor);
  auto finish = [&](Value result) {
    result = relabel(result, getShape(result), sizes);
    reshapeSources[result] = tensor;
    return result;
  };
  if (hasFailed || llvm::is_contained(shape, 0) ||
      llvm::is_contained(oldShape, 0))
    return record(tensor::EmptyOp::create(builder, shape, element), sizes);
  if (old.empty() || sizes.empty())
    return finish(createReshape(builder, builder.getLoc(),
                                fit(tensor, Shape(old.size(), 1)),
                                Shape(sizes.size(), 1)));

  auto groups = groupDims(old, sizes);
  if (!llvm::all_of(groups, [](const auto &group) {
        return group.first.inner && group.second.inner;
      })) {
    return finish(generate(shape, element, [&](ArithValues index) {
      ArithValues place(old.size(), index.front());
      for (const auto &[from, to] : groups) {
        ArithValue position = index[to.dims.front()];
        for (int64_t dim : llvm::drop_begin(to.dims))
          position = position * createValue(sizes[dim]) + index[dim];
        for (int64_t dim : llvm::reverse(llvm::drop_begin(from.dims))) {
          ArithValue size = createValue(old[dim]).apply<arith::MaxSIOp>(1);
          place[dim] = position.apply<arith::RemUIOp>(size);
          position = position.apply<arith::DivUIOp>(size);
        }
        place[from.dims.front()] = position;
      }
      return read(tensor, place);
    }));
  }

  SmallVector<ReassociationIndices> merged, split;
  for (const auto &[from, to] : groups) {
    // The real count is a multiple of both inner sizes.
    int64_t count = std::min(oldShape[from.outer] * *from.inner,
                             shape[to.outer] * *to.inner);
    if (!sizes[to.outer].varies())
      count = shape[to.outer] * *to.inner;
    int64_t unit = std::lcm(*from.inner, *to.inner);
    count = std::max(count / unit * unit, unit);
    oldShape[from.outer] = count / *from.inner;
    shape[to.outer] = count / *to.inner;
    merged.push_back(from.dims);
    split.push_back(to.dims);
  }
  Value result = fit(tensor, oldShape);
  if (merged.size() != old.size())
    result = tensor::CollapseShapeOp::create(builder, result, merged);
  if (split.size() != sizes.size())
    result = tensor::ExpandShapeOp::create(
        builder, RankedTensorType::get(shape, element), result, split);
  return finish(result);
}

void Bounder::bound(tensor::CollapseShapeOp op) {
  Sizes old = getSizes(op.getSrc()), sizes;
  for (const ReassociationIndices &group : op.getReassociationIndices())
    sizes.push_back(
        multiplyAll(ArrayRef(old).slice(group.front(), group.size())));
  replace(op, reshape(op.getSrc(), sizes), sizes);
}

void Bounder::bound(tensor::ExpandShapeOp op) {
  Sizes sizes =
      llvm::map_to_vector(op.getMixedOutputShape(),
                          [&](OpFoldResult size) { return getSize(size); });
  replace(op, reshape(op.getSrc(), sizes), sizes);
}

void Bounder::bound(tensor::ReshapeOp op) {
  Sizes sizes;
  for (auto [dim, declared] : llvm::enumerate(getShape(op))) {
    Value position = arith::ConstantIndexOp::create(builder, dim);
    sizes.push_back(ShapedType::isStatic(declared)
                        ? declared
                        : getSize(builder.createOrFold<tensor::ExtractOp>(
                              op.getShape(), position)));
  }
  // torch-mlir passes on the -1 that stands for all remaining elements.
  if (llvm::count(sizes, -1) == 1)
    *llvm::find(sizes, -1) = pool.floorDiv(
        multiplyAll(getSizes(op.getSource())), multiplyAll(sizes) * -1);
  replace(op, reshape(op.getSource(), sizes), sizes);
}
