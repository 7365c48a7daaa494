//===- ChainStrips.cpp - Run a chain of dispatches box by box -------------===//
// Each dispatch computes what the later ones need for one box of the last,
// halos included. The boxes are inserted into an empty tensor, which
// `snug-reuse-in-place` turns into writes in place.
//===----------------------------------------------------------------------===//

#include "snug/Transforms/Strips.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Analysis/Graph/Subgraph.h"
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

std::vector<Box> Box::cut(unsigned dim, int64_t size) const {
  std::vector<Box> parts;
  for (int64_t start = 0; start < sizes[dim]; start += size) {
    Box &part = parts.emplace_back(*this);
    part.offsets[dim] += start;
    part.sizes[dim] = std::min(size, sizes[dim] - start);
  }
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

bool snug::canCutIntoStrips(Operation *op) {
  auto dispatch = dyn_cast_if_present<DispatchOp>(op);
  return dispatch && !dispatch.accumulates() && !dispatch.getBody().empty() &&
         dispatch.getNumResults() == 1 &&
         countElements(dispatch.getResult(0)) != 0;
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
  if (box == held)
    return tensor;
  tensor::ExtractSliceOp outer = matchPlainSlice(tensor);
  auto offsets = box.offsets;
  for (auto [dim, offset] : llvm::enumerate(offsets))
    offset += (outer ? outer.getStaticOffsets()[dim] : 0) - held.offsets[dim];
  return createSlice<tensor::ExtractSliceOp>(builder, tensor.getLoc(), offsets,
                                             box.sizes, getSliced(tensor));
}

bool snug::endsChain(ArrayRef<DispatchOp> chain, DispatchOp dispatch) {
  return dispatch == chain.back() ||
         llvm::none_of(dispatch->getUsers(), [&](Operation *user) {
           return llvm::is_contained(chain, user);
         });
}

/// A strip of each of `ends`; none if any dispatch cannot be cut so.
static SmallVector<Value> createChainStrip(OpBuilder &builder,
                                           ArrayRef<DispatchOp> chain,
                                           ValueRange ends, const Box &box,
                                           Reschedule reschedule) {
  DenseMap<Value, Box> wanted;
  for (Value end : ends)
    wanted[end] = box;
  for (DispatchOp dispatch : llvm::reverse(chain)) {
    auto own = wanted.find(dispatch.getResult(0));
    if (own == wanted.end())
      continue;
    if (!llvm::is_contained(ends, own->first))
      own->second = coverLines(dispatch, own->second);
    std::optional<StripNeeds> needs = findStripNeeds(dispatch, own->second);
    if (!needs)
      return {};
    for (auto [input, read] :
         llvm::zip_equal(dispatch.getInputs(), needs->inputs))
      if (read)
        wanted.try_emplace(input, *read).first->second.include(*read);
  }

  DenseMap<Value, Value> strips;
  auto getInput = [&](Value input, const Box &read) {
    Value strip = strips.lookup(input);
    return strip ? createPart(builder, strip, wanted.at(input), read)
                 : createPart(builder, input, Box::ofWhole(input), read);
  };
  for (DispatchOp dispatch : chain) {
    Value result = dispatch.getResult(0);
    if (!wanted.contains(result))
      continue;
    Value strip =
        createStrip(builder, dispatch, wanted.at(result), reschedule, getInput);
    if (!strip)
      return {};
    strips[result] = strip;
  }
  return llvm::map_to_vector(ends, [&](Value end) { return strips.at(end); });
}

LogicalResult snug::replaceByStrips(ArrayRef<DispatchOp> chain,
                                    ArrayRef<Box> boxes,
                                    Reschedule reschedule) {
  DispatchOp last = chain.back();
  OpBuilder builder(last);
  SmallVector<Value> ends, wholes;
  for (DispatchOp dispatch : chain) {
    if (!endsChain(chain, dispatch))
      continue;
    ends.push_back(dispatch.getResult(0));
    wholes.push_back(createEmptyLike(builder, ends.back()));
  }
  Operation *firstNew = wholes.front().getDefiningOp();
  for (const Box &box : boxes) {
    SmallVector<Value> strips =
        createChainStrip(builder, chain, ends, box, reschedule);
    if (strips.empty()) {
      while (last->getPrevNode() != firstNew)
        last->getPrevNode()->erase();
      firstNew->erase();
      return failure();
    }
    for (auto [strip, whole] : llvm::zip_equal(strips, wholes))
      whole = boxes.size() == 1
                  ? strip
                  : createSlice<tensor::InsertSliceOp>(builder, last.getLoc(),
                                                       box.offsets, box.sizes,
                                                       strip, whole);
  }
  for (auto [end, whole] : llvm::zip_equal(ends, wholes))
    end.replaceAllUsesWith(whole);
  for (DispatchOp dispatch : llvm::reverse(chain))
    dispatch.erase();
  return success();
}
