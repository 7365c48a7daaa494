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
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/AlignmentAttrInterface.h"
#include "snug/Analysis/Buffers/Forwarding.h"
#include "snug/Analysis/Buffers/Ownership.h"

#include <deque>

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
  if (isa<memref::ReshapeOp, gpu::MemcpyOp, gpu::MemsetOp>(op))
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

/// The argument that `operand` becomes in a callee or a kernel with a body.
BlockArgument BufferFlow::findParameter(OpOperand &operand) {
  Operation *op = operand.getOwner();
  SymbolRefAttr name;
  unsigned position = operand.getOperandNumber();
  if (auto call = dyn_cast<func::CallOp>(op)) {
    name = call.getCalleeAttr();
  } else if (auto launch = dyn_cast<gpu::LaunchFuncOp>(op);
             launch && launch.getNumKernelOperands() != 0) {
    name = launch.getKernel();
    position -= launch.getKernelOperands().getBeginOperandIndex();
  } else {
    return nullptr;
  }
  Operation *callee = symbols.lookupNearestSymbolFrom(op, name);
  if (!isa_and_present<func::FuncOp, gpu::GPUFuncOp>(callee) ||
      position >= callee->getRegion(0).getNumArguments())
    return nullptr;
  return callee->getRegion(0).getArgument(position);
}

BufferFlow::Use BufferFlow::classifyCall(OpOperand &operand) {
  Operation *call = operand.getOwner();
  BlockArgument parameter = findParameter(operand);
  if (!parameter) {
    auto direct = dyn_cast<func::CallOp>(call);
    auto callee = direct ? symbols.lookupNearestSymbolFrom<func::FuncOp>(
                               call, direct.getCalleeAttr())
                         : nullptr;
    // The printers are those of MLIR's runner library.
    if (callee &&
        (callee.getArgAttr(operand.getOperandNumber(), "llvm.nocapture") ||
         callee.getName().starts_with("printMemref")))
      return {.accesses = true, .passesTo = getMemRefs(call->getResults())};
    return {.escapeReason = "a function without a body may keep it"};
  }

  const ArgumentSummary &summary = summaries[parameter];
  if (summary.escapes)
    return {.escapeReason = "a callee may keep it"};
  Use use = {.accesses = true, .calleeMayFree = summary.mayBeFreed};
  if (isa<func::CallOp>(call))
    for (unsigned result : summary.results)
      use.passesTo.push_back(call->getResult(result));
  return use;
}

BufferFlow::Use BufferFlow::classify(OpOperand &operand) {
  constexpr StringLiteral addressIsTaken = "its address is taken";
  Operation *op = operand.getOwner();
  if (isCapturedByUnknownRegion(operand))
    return {.escapeReason = "a region that may run at any time uses it"};
  if (isa<func::ReturnOp>(op))
    return {.returns = true};
  if (isa<func::CallIndirectOp>(op))
    return {.escapeReason = "an indirect call may keep it"};
  if (auto async = dyn_cast<gpu::AsyncOpInterface>(op);
      async && async.getAsyncToken())
    return {.escapeReason = "an asynchronous op uses it"};
  if (isa<func::CallOp, gpu::LaunchFuncOp>(op))
    return classifyCall(operand);
  if (isa<memref::DeallocOp, gpu::DeallocOp>(op))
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
    return arenaTests.contains(op) || isOnlyComparedForOwnership(address)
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
    if (Value parameter = findParameter(*access))
      alignmentBytes =
          std::max(alignmentBytes, summaries[parameter].alignmentBytes);
  }
  return alignmentBytes;
}

/// Returns whether the summary grew.
bool BufferFlow::summarize(BlockArgument argument) {
  if (summaries[argument].escapes)
    return false;
  BufferTrace uses = trace(argument);
  for (OpOperand *access : uses.accesses)
    if (Value parameter = findParameter(*access))
      dependents[parameter].insert(argument);
  uint64_t alignmentBytes = findDeclaredAlignmentBytes(uses);
  // A caller's arena, once it has been planned, is such an argument.
  if (auto declared =
          cast<FunctionOpInterface>(argument.getOwner()->getParentOp())
              .getArgAttrOfType<IntegerAttr>(argument.getArgNumber(),
                                             "llvm.align");
      declared && declared.getValue().isPowerOf2())
    alignmentBytes =
        std::max(alignmentBytes, declared.getValue().getLimitedValue());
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
  std::deque<Value> pending;
  module->walk<WalkOrder::PreOrder>([&](FunctionOpInterface function) {
    if (function.isExternal() || !isa<func::FuncOp, gpu::GPUFuncOp>(function))
      return;
    llvm::append_range(pending, getMemRefs(function.getArguments().take_front(
                                    function.getNumArguments())));
  });
  // Summaries start empty and only grow, which settles recursion too.
  DenseSet<Value> queued(llvm::from_range, pending);
  for (; !pending.empty(); pending.pop_front()) {
    queued.erase(pending.front());
    if (summarize(cast<BlockArgument>(pending.front())))
      for (Value dependent : dependents[pending.front()])
        if (queued.insert(dependent).second)
          pending.push_back(dependent);
  }
}

void BufferFlow::addArenaArgument(BlockArgument arena,
                                  ArrayRef<unsigned> results,
                                  ArrayRef<unsigned> certain) {
  ArgumentSummary &summary = summaries[arena];
  summary.results.insert_range(results);
  summary.certainResults.assign(certain);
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

DenseSet<Value> BufferFlow::findOtherHolders(Region &region,
                                             const DenseSet<Value> &buffers) {
  SetVector<Value> memrefs;
  DenseMap<Value, SmallVector<Value>> targets;
  DenseMap<Value, unsigned> sourceCounts;
  region.walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands()) {
      if (!isMemRef(use.get()))
        continue;
      memrefs.insert(use.get());
      SmallVector<Value> passedTo = getViews(use);
      llvm::append_range(passedTo, getForwardedValues(use));
      if (Value parameter = findParameter(use))
        for (unsigned result : summaries[parameter].certainResults)
          passedTo.push_back(op->getResult(result));
      for (Value target : passedTo) {
        targets[use.get()].push_back(target);
        ++sourceCounts[target];
      }
    }
  });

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
