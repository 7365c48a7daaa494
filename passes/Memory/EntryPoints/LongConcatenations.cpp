//===- LongConcatenations.cpp - Bufferize many parts directly -------------===//
// This needs no analysis, because each element is written once: the insertions
// are disjoint, start from an empty tensor, and nothing else may write. The
// price is that the finished tensor cannot be overwritten in place, if a part
// of it is read on the way.
//===----------------------------------------------------------------------===//

#include "LongConcatenations.h"

#include "Copies.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Dialect/Snug.h"

using namespace mlir;
using namespace snug;

/// The longest chain that is left to One-Shot Bufferize to avoid that price.
constexpr size_t maxAnalysedParts = 16;
/// In a block with more insertions, even short chains take too long.
constexpr size_t maxAnalysedInsertions = 256;

static bool areDisjoint(tensor::InsertSliceOp a, tensor::InsertSliceOp b) {
  auto endsBefore = [](tensor::InsertSliceOp first,
                       tensor::InsertSliceOp second, size_t dim) {
    return first.getStaticOffsets()[dim] + first.getStaticSizes()[dim] <=
           second.getStaticOffsets()[dim];
  };
  return llvm::any_of(llvm::seq(a.getStaticSizes().size()), [&](size_t dim) {
    return endsBefore(a, b, dim) || endsBefore(b, a, dim);
  });
}

/// The insertion into `version`, if its other users are static slices.
static tensor::InsertSliceOp getNextInsertion(Value version) {
  tensor::InsertSliceOp next;
  for (OpOperand &use : version.getUses()) {
    if (isa<tensor::ExtractSliceOp>(use.getOwner()) &&
        use.getOwner()->getNumOperands() == 1)
      continue;
    auto insert = dyn_cast<tensor::InsertSliceOp>(use.getOwner());
    if (next || !insert || &use != &insert.getDestMutable() ||
        insert->getNumOperands() != 2 || !insert.hasUnitStride())
      return nullptr;
    next = insert;
  }
  return next;
}

static SmallVector<tensor::InsertSliceOp> getChain(tensor::EmptyOp empty) {
  SmallVector<tensor::InsertSliceOp> chain;
  // Around the parts so far. Those in order all lie outside it.
  SmallVector<int64_t> least(empty.getType().getRank(), INT64_MAX),
      end(least.size());
  for (auto next = getNextInsertion(empty); next;
       next = getNextInsertion(next)) {
    bool isOutside = false;
    for (auto [dim, offset, size] :
         llvm::enumerate(next.getStaticOffsets(), next.getStaticSizes())) {
      isOutside |= offset >= end[dim] || offset + size <= least[dim];
      least[dim] = std::min(least[dim], offset);
      end[dim] = std::max(end[dim], offset + size);
    }
    if (!isOutside && !llvm::all_of(chain, [&](auto earlier) {
          return areDisjoint(earlier, next);
        }))
      break;
    chain.push_back(next);
  }
  return chain;
}

/// Whether `slice` is only where a dispatch computes the source of `insert`.
static bool isDestinationOf(tensor::ExtractSliceOp slice,
                            tensor::InsertSliceOp insert) {
  auto dispatch = insert.getSource().getDefiningOp<DispatchOp>();
  return dispatch && dispatch->hasOneUse() && slice->hasOneUse() &&
         dispatch.getOutputs().size() == 1 &&
         dispatch.getOutputs().front() == slice.getResult() &&
         slice.isSameAs(insert, std::equal_to<>());
}

static bool isReadEarly(ArrayRef<tensor::InsertSliceOp> chain) {
  return llvm::any_of(chain, [](tensor::InsertSliceOp insert) {
    return llvm::any_of(insert.getDest().getUsers(), [&](Operation *user) {
      auto slice = dyn_cast<tensor::ExtractSliceOp>(user);
      return slice && !isDestinationOf(slice, insert);
    });
  });
}

static void bufferizeChain(tensor::EmptyOp empty,
                           ArrayRef<tensor::InsertSliceOp> chain) {
  IRRewriter rewriter(empty);
  bool isWritable = !isReadEarly(chain);
  Value buffer = createBufferLike(rewriter, empty);
  for (tensor::InsertSliceOp insert : chain) {
    for (Operation *user : llvm::to_vector(insert.getDest().getUsers())) {
      auto slice = dyn_cast<tensor::ExtractSliceOp>(user);
      if (!slice)
        continue;
      rewriter.setInsertionPoint(slice);
      rewriter.replaceOpWithNewOp<bufferization::ToTensorOp>(
          slice, slice.getType(),
          createSubview(rewriter, buffer, slice, slice.getType()),
          /*restrict=*/true, /*writable=*/isDestinationOf(slice, insert));
    }
    rewriter.setInsertionPoint(insert);
    writeInto(rewriter,
              createSubview(rewriter, buffer, insert, insert.getSourceType()),
              insert.getSource());
  }
  rewriter.replaceOpWithNewOp<bufferization::ToTensorOp>(
      chain.back(), empty.getType(), buffer, /*restrict=*/true, isWritable);
  for (tensor::InsertSliceOp insert : llvm::reverse(chain.drop_back()))
    rewriter.eraseOp(insert);
}

void snug::bufferizeLongConcatenations(Block &block) {
  bool isCrowded = llvm::hasNItemsOrMore(block.getOps<tensor::InsertSliceOp>(),
                                         maxAnalysedInsertions + 1);
  size_t maxParts = isCrowded ? 1 : maxAnalysedParts;
  for (auto empty : llvm::to_vector(block.getOps<tensor::EmptyOp>()))
    if (auto chain = getChain(empty);
        chain.size() > (isReadEarly(chain) ? maxParts : 1))
      bufferizeChain(empty, chain);
}
