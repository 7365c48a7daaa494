//===- BufferFlow.cpp - Everything that may happen to a buffer ------------===//
// Every use of a buffer is an access, a deallocation, a return, or passes it on
// to other values; what cannot be shown to be one of these is an escape.
// Upstream's BufferViewFlowAnalysis has no notion of an escape, and takes every
// result of a call for an alias of every operand, so it is not used.
// Weakness: the order of ops and the conditions of branches are ignored.
//===----------------------------------------------------------------------===//

#include "snug/Analysis/Buffers/BufferFlow.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/AlignmentAttrInterface.h"
#include "snug/Analysis/Buffers/Forwarding.h"
#include "snug/Analysis/Buffers/Ownership.h"

using namespace mlir;
using namespace snug;

struct BufferFlow::Use {
  bool accesses = false;
  bool deallocates = false;
  bool calleeMayFree = false;
  bool returns = false;
  SmallVector<Value> passesTo;
  StringRef escapeReason;
};

static bool isMemRef(Value value) {
  return isa<BaseMemRefType>(value.getType());
}

static SmallVector<Value> getMemRefs(ValueRange values) {
  return llvm::filter_to_vector(values, isMemRef);
}

/// Whether a value of this type cannot stand for a buffer or a pending access.
static bool isNumeric(Type type) {
  return type.isIntOrIndexOrFloat() || isa<VectorType, ComplexType>(type);
}

static bool isCapturedByUnknownRegion(OpOperand &operand) {
  Region *home = operand.get().getParentRegion();
  for (Operation *op = operand.getOwner(); op->getParentRegion() != home;
       op = op->getParentOp())
    if (getRegionOrder(op->getParentOp()) == RegionOrder::Unknown)
      return true;
  return false;
}

/// The results that are always `operand`, a view of it, or another operand.
static SmallVector<Value> getViews(OpOperand &operand) {
  Operation *op = operand.getOwner();
  if (isa<memref::DistinctObjectsOp>(op))
    return {op->getResult(operand.getOperandNumber())};
  auto view = dyn_cast<ViewLikeOpInterface>(op);
  if ((view && view.getViewSource() == operand.get()) ||
      isa<SelectLikeOpInterface, memref::TransposeOp>(op))
    return getMemRefs(op->getResults());
  return {};
}

static bool hasMemoryOfMemRefs(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), [](Type type) {
    auto shaped = dyn_cast<ShapedType>(type);
    return shaped && isa<BaseMemRefType>(shaped.getElementType());
  });
}

/// Memory effects cannot tell this: they say neither when an access happens nor
/// whether the address is kept, and DMA and GPU ops declare plain reads.
static bool isDoneWithOperandsAtItsEnd(Operation *op) {
  if (isa<memref::ReshapeOp>(op))
    return true;
  return isa_and_present<affine::AffineDialect, linalg::LinalgDialect,
                         bufferization::BufferizationDialect,
                         memref::MemRefDialect, vector::VectorDialect>(
             op->getDialect()) &&
         !isa<affine::AffineDmaStartOp, affine::AffineDmaWaitOp,
              memref::DmaStartOp, memref::DmaWaitOp>(op) &&
         !op->hasTrait<OpTrait::IsTerminator>() &&
         llvm::all_of(op->getResultTypes(), isNumeric);
}

BufferFlow::Use BufferFlow::classifyCall(OpOperand &operand) {
  auto call = cast<func::CallOp>(operand.getOwner());
  auto callee =
      symbols.lookupNearestSymbolFrom<func::FuncOp>(call, call.getCalleeAttr());
  unsigned position = operand.getOperandNumber();
  if (!callee || callee.isExternal()) {
    // The printers are those of MLIR's runner library.
    if (callee && (callee.getArgAttr(position, "llvm.nocapture") ||
                   callee.getName().starts_with("printMemref")))
      return {.accesses = true, .passesTo = getMemRefs(call.getResults())};
    return {.escapeReason = "a function without a body may keep it"};
  }

  const ArgumentSummary &summary = summaries[callee.getArgument(position)];
  if (summary.escapes)
    return {.escapeReason = "a callee may keep it"};
  Use use = {.accesses = true, .calleeMayFree = summary.mayBeFreed};
  for (unsigned result : summary.results)
    use.passesTo.push_back(call.getResult(result));
  return use;
}

BufferFlow::Use BufferFlow::classify(OpOperand &operand) {
  constexpr StringLiteral addressIsTaken = "its address is taken";
  Operation *op = operand.getOwner();
  if (isCapturedByUnknownRegion(operand))
    return {.escapeReason = "a region that may run at any time uses it"};
  if (isa<func::ReturnOp>(op))
    return {.returns = true};
  if (isa<func::CallOp>(op))
    return classifyCall(operand);
  if (isa<memref::DeallocOp>(op))
    return {.deallocates = true};
  if (auto dealloc = dyn_cast<bufferization::DeallocOp>(op)) {
    if (!llvm::all_of(dealloc.getResults(), isOwnershipFlag))
      return {.escapeReason = addressIsTaken};
    unsigned position = operand.getOperandNumber();
    return {.deallocates =
                position < dealloc.getMemrefs().size() &&
                !matchPattern(dealloc.getConditions()[position], m_Zero())};
  }
  if (auto address = dyn_cast<memref::ExtractAlignedPointerAsIndexOp>(op))
    return isOnlyComparedForOwnership(address)
               ? Use{}
               : Use{.escapeReason = addressIsTaken};
  if (isa<memref::DimOp, memref::RankOp>(op))
    return {};
  // A clone may be lowered, or canonicalized, to an alias of its source.
  if (auto clone = dyn_cast<bufferization::CloneOp>(op))
    return {.accesses = true, .passesTo = {clone.getOutput()}};

  if (SmallVector<Value> views = getViews(operand); !views.empty())
    return {.passesTo = views};
  if (SmallVector<Value> targets = getForwardedValues(operand);
      !targets.empty())
    return {.passesTo = targets};
  if (hasMemoryOfMemRefs(op))
    return {.escapeReason = "it is stored in memory"};
  if (isDoneWithOperandsAtItsEnd(op))
    return {.accesses = true};
  return {.escapeReason = "an op that may keep or free it uses it"};
}

BufferTrace BufferFlow::trace(Value buffer) {
  BufferTrace trace;
  trace.holders.insert(buffer);
  for (size_t next = 0; next < trace.holders.size(); ++next) {
    for (OpOperand &operand : trace.holders[next].getUses()) {
      Use use = classify(operand);
      if (!use.escapeReason.empty()) {
        trace.escape = {operand.getOwner(), use.escapeReason};
        return trace;
      }
      if (use.accesses)
        trace.accesses.push_back(&operand);
      if (use.deallocates)
        trace.deallocations.push_back(&operand);
      if (use.returns)
        trace.returns.push_back(&operand);
      if (use.calleeMayFree)
        trace.freeingCall = operand.getOwner();
      for (Value holder : use.passesTo) {
        trace.holders.insert(holder);
        trace.sources[holder].push_back(&operand);
      }
    }
  }
  return trace;
}

/// Returns whether the summary grew.
uint64_t BufferFlow::findDeclaredAlignmentBytes(const BufferTrace &uses) {
  uint64_t alignmentBytes = 1;
  for (Value holder : uses.holders)
    if (auto assumed = holder.getDefiningOp<memref::AssumeAlignmentOp>())
      alignmentBytes =
          std::max<uint64_t>(alignmentBytes, assumed.getAlignment());
  for (OpOperand *access : uses.accesses) {
    if (auto aligned = dyn_cast<AlignmentAttrOpInterface>(access->getOwner()))
      alignmentBytes = std::max(alignmentBytes,
                                aligned.getMaybeAlign().valueOrOne().value());
    auto call = dyn_cast<func::CallOp>(access->getOwner());
    auto callee = call ? symbols.lookupNearestSymbolFrom<func::FuncOp>(
                             call, call.getCalleeAttr())
                       : nullptr;
    if (callee && !callee.isExternal())
      alignmentBytes =
          std::max(alignmentBytes,
                   summaries[callee.getArgument(access->getOperandNumber())]
                       .alignmentBytes);
  }
  return alignmentBytes;
}

bool BufferFlow::summarize(BlockArgument argument) {
  if (summaries[argument].escapes)
    return false;
  BufferTrace uses = trace(argument);
  uint64_t alignmentBytes = findDeclaredAlignmentBytes(uses);
  ArgumentSummary &summary = summaries[argument];
  summary.escapes = static_cast<bool>(uses.escape);
  bool grew = summary.escapes;
  grew |=
      std::exchange(summary.alignmentBytes, alignmentBytes) != alignmentBytes;
  if (uses.freeingCall || !uses.deallocations.empty())
    grew |= !std::exchange(summary.mayBeFreed, true);
  for (OpOperand *result : uses.returns)
    grew |= summary.results.insert(result->getOperandNumber());
  return grew;
}

BufferFlow::BufferFlow(Operation *module) {
  SmallVector<Value> arguments;
  module->walk<WalkOrder::PreOrder>([&](func::FuncOp function) {
    if (!function.isExternal())
      llvm::append_range(arguments, getMemRefs(function.getArguments()));
  });
  // Summaries start empty and only grow, which settles recursion too.
  for (bool grew = true; grew;) {
    grew = false;
    for (Value argument : arguments)
      grew |= summarize(cast<BlockArgument>(argument));
  }
}

/// Whether `memref`, which `sourceCount` uses pass a buffer on to, can get one
/// in any other way.
static bool hasOwnOrigin(Value memref, unsigned sourceCount) {
  auto argument = dyn_cast<BlockArgument>(memref);
  if (argument && !argument.getOwner()->isEntryBlock())
    return sourceCount <
           llvm::range_size(argument.getOwner()->getPredecessors());
  return sourceCount == 0;
}

DenseSet<Value> snug::findOtherHolders(Operation *function,
                                       const DenseSet<Value> &buffers) {
  SmallVector<Value> memrefs;
  function->walk([&](Block *block) {
    llvm::append_range(memrefs, getMemRefs(block->getArguments()));
    for (Operation &op : *block)
      llvm::append_range(memrefs, getMemRefs(op.getResults()));
  });

  DenseMap<Value, SmallVector<Value>> targets;
  DenseMap<Value, unsigned> sourceCounts;
  for (Value memref : memrefs) {
    for (OpOperand &use : memref.getUses()) {
      SmallVector<Value> passedTo = getViews(use);
      llvm::append_range(passedTo, getForwardedValues(use));
      for (Value target : passedTo) {
        targets[memref].push_back(target);
        ++sourceCounts[target];
      }
    }
  }

  SmallVector<Value> pending =
      llvm::filter_to_vector(memrefs, [&](Value memref) {
        return !buffers.contains(memref) &&
               hasOwnOrigin(memref, sourceCounts.lookup(memref));
      });
  DenseSet<Value> holders;
  while (!pending.empty())
    if (Value holder = pending.pop_back_val(); holders.insert(holder).second)
      llvm::append_range(pending, targets[holder]);
  return holders;
}
