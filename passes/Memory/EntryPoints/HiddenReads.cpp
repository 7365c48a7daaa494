//===- HiddenReads.cpp - Spare One-Shot Bufferize many readers ------------===//
// For each use of a tensor the analysis looks at all the others, so a weight
// that every step of an unrolled loop reads takes quadratic time. But if a
// tensor is intact after its last read, it was at all earlier ones. So during
// the analysis those read a new tensor each, and one op after them the real
// one.
//===----------------------------------------------------------------------===//

#include "HiddenReads.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Dialect/Snug.h"
#include "snug/Dialect/Views.h"

using namespace mlir;
using namespace snug;

constexpr size_t maxAnalysedReads = 64;

Operation *snug::findLastPlainRead(OpOperand &use) {
  Operation *op = use.getOwner();
  if (isReshapeOrSlice(op)) {
    for (OpOperand &further : use.getOwner()->getUses()) {
      Operation *reader = findLastPlainRead(further);
      if (!reader)
        return nullptr;
      op = op->isBeforeInBlock(reader) ? reader : op;
    }
    return op;
  }
  auto writer = dyn_cast<DestinationStyleOpInterface>(op);
  auto dispatch = dyn_cast<DispatchOp>(op);
  bool isPlain =
      writer && !writer.isDpsInit(&use) &&
      op->getBlock() == use.get().getParentBlock() &&
      isa<SnugDialect>(op->getDialect()) &&
      !(dispatch && dispatch.getOverwrites() == use.getOperandNumber());
  return isPlain ? op : nullptr;
}

void HiddenReads::hide(Value tensor) {
  SmallVector<std::pair<OpOperand *, Operation *>> reads;
  for (OpOperand &use : tensor.getUses())
    if (Operation *reader = findLastPlainRead(use))
      reads.emplace_back(&use, reader);
  if (reads.size() <= maxAnalysedReads)
    return;
  Operation *last = llvm::max_element(reads, [](auto left, auto right) {
                      return left.second->isBeforeInBlock(right.second);
                    })->second;
  // The last reader stays, since it may write other parts of the same buffer.
  OpBuilder builder(last);
  readers.push_back(
      DeliverOp::create(builder, last->getLoc(), tensor, ValueRange()));
  for (auto [use, reader] : reads) {
    if (reader == last)
      continue;
    builder.setInsertionPoint(use->getOwner());
    auto standIn = bufferization::AllocTensorOp::create(
        builder, tensor.getLoc(), cast<RankedTensorType>(tensor.getType()),
        ValueRange());
    use->set(standIn);
    hidden.emplace_back(standIn, readers.back());
  }
}

HiddenReads::HiddenReads(Block &block) {
  SmallVector<Value> tensors;
  for (Operation &op : block)
    for (Value result : op.getResults())
      if (isa<RankedTensorType>(result.getType()) &&
          result.hasNUsesOrMore(maxAnalysedReads + 1))
        tensors.push_back(result);
  for (Value tensor : tensors)
    hide(tensor);
}

HiddenReads::~HiddenReads() {
  for (auto [standIn, reader] : hidden) {
    standIn->replaceAllUsesWith(reader->getOperands());
    standIn->erase();
  }
  for (Operation *reader : readers)
    reader->erase();
}
