//===- Copies.cpp - Copies between the buffers of an entry point ----------===//

#include "Copies.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Iterators.h"
#include "snug/Dialect/StaticLayout.h"

using namespace mlir;
using namespace snug;

bool snug::areSameView(Value left, Value right) {
  std::optional<StaticLayout> layout =
      getStaticLayout(cast<MemRefType>(left.getType()));
  return getRootBuffer(left) == getRootBuffer(right) && layout &&
         layout == getStaticLayout(cast<MemRefType>(right.getType()));
}

Value snug::createBufferLike(OpBuilder &builder, Value shaped) {
  auto type = cast<ShapedType>(shaped.getType());
  return memref::AllocOp::create(
      builder, shaped.getLoc(),
      MemRefType::get(type.getShape(), type.getElementType()));
}

Value snug::createCopyOf(OpBuilder &builder, Value source) {
  Value buffer = createBufferLike(builder, source);
  memref::CopyOp::create(builder, source.getLoc(), source, buffer);
  return buffer;
}

Value snug::createSubview(OpBuilder &builder, Value buffer,
                          OffsetSizeAndStrideOpInterface slice,
                          RankedTensorType type) {
  MemRefType viewType = memref::SubViewOp::inferRankReducedResultType(
      type.getShape(), cast<MemRefType>(buffer.getType()),
      slice.getStaticOffsets(), slice.getStaticSizes(),
      slice.getStaticStrides());
  return memref::SubViewOp::create(
      builder, slice.getLoc(), viewType, buffer, slice.getMixedOffsets(),
      slice.getMixedSizes(), slice.getMixedStrides());
}

void snug::writeInto(OpBuilder &builder, Value buffer, Value tensor) {
  bufferization::MaterializeInDestinationOp::create(
      builder, buffer.getLoc(), Type(), tensor, buffer, /*restrict=*/true,
      /*writable=*/true);
}

void snug::eraseUnusedBuffers(func::FuncOp entry) {
  entry.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumResults() == 1 && isa<MemRefType>(op->getResultTypes()[0]) &&
        isOpTriviallyDead(op))
      op->erase();
  });
}

void snug::createParallelCopy(OpBuilder &builder, ValueRange sources,
                              ValueRange targets) {
  SmallVector<std::pair<Value, Value>> moves;
  for (auto [source, target] : llvm::zip_equal(sources, targets))
    if (!areSameView(source, target))
      moves.emplace_back(source, target);
  auto isStillToBeRead = [&](Value target) {
    return llvm::any_of(moves, [&](const auto &move) {
      return move.second != target &&
             getRootBuffer(move.first) == getRootBuffer(target);
    });
  };
  while (!moves.empty()) {
    auto *ready = llvm::find_if(
        moves, [&](const auto &move) { return !isStillToBeRead(move.second); });
    if (ready != moves.end()) {
      memref::CopyOp::create(builder, ready->first.getLoc(), ready->first,
                             ready->second);
      moves.erase(ready);
      continue;
    }
    // A cycle, as in a swap: the first target's readers step aside.
    for (auto &[source, target] : llvm::drop_begin(moves))
      if (getRootBuffer(source) == getRootBuffer(moves.front().second))
        source = createCopyOf(builder, source);
  }
}
