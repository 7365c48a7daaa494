//===- LongUpdates.cpp - Bufferize many insertions directly ---------------===//
// One-Shot Bufferize takes time cubic in the length of a chain of insertions,
// such as an unrolled loop leaves. No analysis is needed if each value of the
// chain is dead by the next insertion. The price is one copy of the first,
// unless that is a variable or a donated input.
//===----------------------------------------------------------------------===//

#include "LongUpdates.h"

#include "Copies.h"
#include "HiddenReads.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace snug;

constexpr size_t maxAnalysedUpdates = 32;

/// The static insertion into `version` that comes after all its other uses.
static tensor::InsertSliceOp findFinalInsertion(Value version) {
  tensor::InsertSliceOp next;
  SmallVector<Operation *> readers;
  for (OpOperand &use : version.getUses()) {
    auto insert = dyn_cast<tensor::InsertSliceOp>(use.getOwner());
    if (!next && insert && &use == &insert.getDestMutable() &&
        insert->getNumOperands() == 2)
      next = insert;
    else if (Operation *reader = findLastPlainRead(use))
      readers.push_back(reader);
    else
      return nullptr;
  }
  auto isEarlier = [&](Operation *op) { return op->isBeforeInBlock(next); };
  return next && llvm::all_of(readers, isEarlier) ? next : nullptr;
}

static Value getBufferToUpdate(OpBuilder &builder, Value first) {
  if (auto own = first.getDefiningOp<bufferization::ToTensorOp>();
      own && own.getWritable() && findFinalInsertion(first))
    return own.getBuffer();
  Value buffer = createBufferLike(builder, first);
  if (!first.getDefiningOp<tensor::EmptyOp>())
    writeInto(builder, buffer, first);
  return buffer;
}

static void bufferizeUpdates(ArrayRef<tensor::InsertSliceOp> chain) {
  IRRewriter rewriter(chain.front());
  Value buffer = getBufferToUpdate(
      rewriter, tensor::InsertSliceOp(chain.front()).getDest());
  for (tensor::InsertSliceOp insert : chain) {
    rewriter.setInsertionPoint(insert);
    writeInto(rewriter,
              createSubview(rewriter, buffer, insert, insert.getSourceType()),
              insert.getSource());
    rewriter.replaceOpWithNewOp<bufferization::ToTensorOp>(
        insert, insert.getType(), buffer, /*restrict=*/true,
        /*writable=*/insert == chain.back());
  }
}

void snug::bufferizeLongUpdates(Block &block) {
  // All are found first, since new ops make it slow to compare positions.
  SmallVector<SmallVector<tensor::InsertSliceOp>> chains;
  DenseSet<Operation *> seen;
  for (auto first : block.getOps<tensor::InsertSliceOp>()) {
    SmallVector<tensor::InsertSliceOp> chain;
    for (auto next = first;
         next && next->getNumOperands() == 2 && seen.insert(next).second;
         next = findFinalInsertion(next))
      chain.push_back(next);
    if (chain.size() > maxAnalysedUpdates)
      chains.push_back(std::move(chain));
  }
  llvm::for_each(chains, bufferizeUpdates);
}
