//===- Box.cpp - Boxes, and the parts of tensors in them ------------------===//

#include "snug/Transforms/Strips.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Transforms/Rewrites.h"

using namespace mlir;
using namespace snug;

Box Box::ofWhole(Value tensor) {
  Box box;
  if (isa<TensorType>(tensor.getType()))
    llvm::append_range(box.sizes, getShape(tensor));
  box.offsets.resize(box.sizes.size());
  return box;
}

int64_t Box::countElements() const { return llvm::product_of(sizes); }

int64_t Box::countSpanned(ArrayRef<int64_t> shape) const {
  int64_t last = 0;
  for (auto [size, extent] : llvm::zip_equal(sizes, shape))
    last = last * extent + size - 1;
  return countElements() == 0 ? 0 : last + 1;
}

void Box::include(const Box &other) {
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    int64_t end = std::max(offsets[dim] + sizes[dim],
                           other.offsets[dim] + other.sizes[dim]);
    offsets[dim] = std::min(offsets[dim], other.offsets[dim]);
    sizes[dim] = end - offsets[dim];
  }
}

bool Box::contains(const Box &other) const {
  return other.countElements() == 0 || intersect(other) == other;
}

Box Box::intersect(const Box &other) const {
  Box both = *this;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    int64_t end = std::min(offsets[dim] + sizes[dim],
                           other.offsets[dim] + other.sizes[dim]);
    both.offsets[dim] = std::max(offsets[dim], other.offsets[dim]);
    both.sizes[dim] = std::max<int64_t>(end - both.offsets[dim], 0);
  }
  return both;
}

Box Box::relativeTo(const Box &origin) const {
  Box moved = *this;
  for (auto [offset, start] : llvm::zip_equal(moved.offsets, origin.offsets))
    offset -= start;
  return moved;
}

Box Box::withRange(unsigned dim, int64_t offset, int64_t size) const {
  Box changed = *this;
  changed.offsets[dim] = offset;
  changed.sizes[dim] = size;
  return changed;
}

std::vector<Box> Box::cut(unsigned dim, int64_t size) const {
  std::vector<Box> parts;
  for (int64_t start = 0; start < sizes[dim]; start += size)
    parts.push_back(withRange(dim, offsets[dim] + start,
                              std::min(size, sizes[dim] - start)));
  return parts;
}

SmallVector<int64_t> snug::listStripSizes(int64_t extent, int64_t maxCount) {
  SmallVector<int64_t> sizes;
  for (int64_t count = 2; count <= std::min(extent, maxCount);
       count += std::max<int64_t>(llvm::bit_floor<uint64_t>(count) / 2, 1)) {
    int64_t size = llvm::divideCeilSigned(extent, count);
    sizes.push_back(
        llvm::alignTo(size, std::min<uint64_t>(llvm::bit_floor<uint64_t>(size),
                                               size < 128 ? 32 : 64)));
  }
  for (int64_t count = 2; count <= std::min(extent, maxCount); ++count)
    if (extent % count == 0)
      sizes.push_back(extent / count);
  llvm::erase_if(sizes, [&](int64_t size) { return size >= extent; });
  llvm::sort(sizes, std::greater<>());
  sizes.erase(llvm::unique(sizes), sizes.end());
  return sizes;
}

static tensor::ExtractSliceOp matchPlainSlice(Value tensor) {
  auto slice = tensor.getDefiningOp<tensor::ExtractSliceOp>();
  return slice && slice->getNumOperands() == 1 && slice.hasUnitStride() &&
                 slice.getDroppedDims().none()
             ? slice
             : nullptr;
}

Value snug::getSliced(Value tensor) {
  tensor::ExtractSliceOp slice = matchPlainSlice(tensor);
  return slice ? slice.getSource() : tensor;
}

Value snug::createPart(OpBuilder &builder, Value tensor, const Box &held,
                       const Box &box) {
  Box part = box.relativeTo(held);
  auto shiftBy = [&](ArrayRef<int64_t> starts) {
    for (auto [offset, start] : llvm::zip_equal(part.offsets, starts))
      offset += start;
  };
  if (auto fetch = tensor.getDefiningOp<FetchOp>()) {
    shiftBy(fetch.getOffsets());
    Value empty = tensor::EmptyOp::create(builder, fetch.getLoc(), part.sizes,
                                          getElementTypeOrSelf(tensor));
    return FetchOp::create(builder, fetch.getLoc(), empty.getType(),
                           fetch.getSymbol(), part.offsets,
                           fetch.getStepsAttr(), empty)
        .getResult();
  }
  if (box == held)
    return tensor;
  if (tensor::ExtractSliceOp outer = matchPlainSlice(tensor))
    shiftBy(outer.getStaticOffsets());
  return createSlice<tensor::ExtractSliceOp>(
      builder, tensor.getLoc(), part.offsets, part.sizes, getSliced(tensor));
}
