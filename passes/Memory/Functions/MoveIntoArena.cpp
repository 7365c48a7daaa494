//===- MoveIntoArena.cpp - Replace allocations by views of an arena -------===//
// Two things are known only at run time, and both are read off addresses: which
// of its slots a loop still holds, and whether a value that is about to be
// freed is in the arena or is an allocation that was left alone.
//===----------------------------------------------------------------------===//

#include "PlanFunction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace snug;

/// Whether `memref` starts outside the `sizeBytes` at which `range` starts.
static Value createIsOutside(OpBuilder &builder, Location location,
                             Value memref, Value range, uint64_t sizeBytes,
                             BufferFlow &flow) {
  auto getAddress = [&](Value of) -> Value {
    auto address =
        memref::ExtractAlignedPointerAsIndexOp::create(builder, location, of);
    flow.addArenaTest(address);
    return address;
  };
  Value address = getAddress(memref);
  Value start = getAddress(range);
  // An address below the start wraps around to a large distance.
  Value distance = arith::SubIOp::create(builder, location, address, start);
  Value size = arith::ConstantIndexOp::create(builder, location, sizeBytes);
  return arith::CmpIOp::create(builder, location, arith::CmpIPredicate::uge,
                               distance, size);
}

/// Views a slot that no carrier holds.
static Value createFreeSlot(OpBuilder &builder, MovableBuffer &buffer,
                            MemRefType type, Value arena, BufferFlow &flow) {
  Location location = buffer.alloc->getLoc();
  ArrayRef<uint64_t> offsetsBytes = buffer.offsetsBytes;
  ValueRange sizes = getDynamicSizes(buffer.alloc);
  Value chosen =
      createView(builder, location, type, arena, offsetsBytes[0], sizes);
  for (uint64_t offsetBytes : offsetsBytes.drop_front()) {
    Value slot = createView(builder, location, type, arena, offsetBytes, sizes);
    Value isFree;
    for (Value carrier : buffer.life.carriers) {
      Value isElsewhere = createIsOutside(builder, location, carrier, slot,
                                          buffer.sizeBytes, flow);
      isFree =
          isFree ? arith::AndIOp::create(builder, location, isFree, isElsewhere)
                 : isElsewhere;
    }
    chosen = arith::SelectOp::create(builder, location, isFree, slot, chosen);
  }
  return chosen;
}

static Value createReplacement(MovableBuffer &buffer, Value arena,
                               BufferFlow &flow) {
  OpBuilder builder(buffer.alloc);
  MemRefType type = buffer.type;
  if (type.getLayout().isIdentity())
    return createFreeSlot(builder, buffer, type, arena, flow);

  // `memref.view` makes identity layouts only.
  auto flatType = MemRefType::get(buffer.spanElements, type.getElementType(),
                                  AffineMap(), type.getMemorySpace());
  auto [strides, offset] = type.getStridesAndOffset();
  return memref::ReinterpretCastOp::create(
      builder, buffer.alloc->getLoc(), type,
      createFreeSlot(builder, buffer, flatType, arena, flow), offset,
      type.getShape(), strides);
}

namespace {

/// Keeps deallocations from freeing any part of an arena.
class DeallocationRewriter {
public:
  DeallocationRewriter(const DenseSet<Value> &otherHolders, BufferFlow &flow)
      : otherHolders(otherHolders), flow(flow) {}

  void rewrite(OpOperand &freed, const FunctionArena &arena) {
    if (isa<gpu::DeallocOp>(freed.getOwner()))
      return freed.getOwner()->erase();
    if (auto dealloc = dyn_cast<memref::DeallocOp>(freed.getOwner()))
      return rewrite(dealloc, arena);
    auto dealloc = cast<bufferization::DeallocOp>(freed.getOwner());
    OpOperand &condition =
        dealloc.getConditionsMutable()[freed.getOperandNumber()];
    OpBuilder builder(dealloc);
    Location location = dealloc.getLoc();
    noteUnused(condition.get());
    if (otherHolders.contains(freed.get()))
      condition.set(
          arith::AndIOp::create(builder, location, condition.get(),
                                isOutsideArena(builder, freed, arena)));
    else
      condition.set(arith::ConstantIntOp::create(builder, location, 0, 1));
    leftovers.insert(dealloc);
  }

  /// Erases what served only the deallocations that are gone.
  void eraseLeftovers() {
    while (!leftovers.empty()) {
      Operation *op = leftovers.pop_back_val();
      if (!isLeftover(op))
        continue;
      op->walk([&](Operation *inner) {
        llvm::for_each(inner->getOperands(),
                       [&](Value operand) { noteUnused(operand); });
      });
      op->walk([&](Operation *inner) { leftovers.remove(inner); });
      if (isa<scf::IfOp>(op->getParentOp()))
        leftovers.insert(op->getParentOp());
      op->erase();
    }
  }

private:
  void rewrite(memref::DeallocOp dealloc, const FunctionArena &arena) {
    if (otherHolders.contains(dealloc.getMemref())) {
      OpBuilder builder(dealloc);
      Value isOutside =
          isOutsideArena(builder, dealloc.getMemrefMutable(), arena);
      auto guard = scf::IfOp::create(builder, dealloc.getLoc(), isOutside);
      dealloc->moveBefore(guard.thenYield());
      return;
    }
    noteUnused(dealloc.getMemref());
    if (isa<scf::IfOp>(dealloc->getParentOp()))
      leftovers.insert(dealloc->getParentOp());
    dealloc.erase();
  }

  Value isOutsideArena(OpBuilder &builder, OpOperand &freed,
                       const FunctionArena &arena) {
    return createIsOutside(builder, freed.getOwner()->getLoc(), freed.get(),
                           arena.bytes, arena.sizeBytes, flow);
  }

  void noteUnused(Value value) {
    if (Operation *op = value.getDefiningOp())
      leftovers.insert(op);
  }

  static bool isLeftover(Operation *op) {
    if (auto dealloc = dyn_cast<bufferization::DeallocOp>(op))
      return op->use_empty() &&
             llvm::all_of(dealloc.getConditions(), [](Value condition) {
               return matchPattern(condition, m_Zero());
             });
    // Allocations are replaced later, or belong to another arena.
    return op->use_empty() && isMemoryEffectFree(op);
  }

  const DenseSet<Value> &otherHolders;
  BufferFlow &flow;
  SetVector<Operation *> leftovers;
};

} // namespace

void snug::moveIntoArenas(ArrayRef<FunctionArena> arenas,
                          const DenseSet<Value> &otherHolders,
                          BufferFlow &flow) {
  // All are made first, since they name carriers, which must not be erased.
  SmallVector<std::pair<Operation *, Value>> replacements;
  llvm::MapVector<OpOperand *, const FunctionArena *> deallocations;
  for (const FunctionArena &arena : arenas) {
    for (MovableBuffer *buffer : arena.getBuffers()) {
      replacements.emplace_back(buffer->alloc,
                                createReplacement(*buffer, arena.bytes, flow));
      for (OpOperand *freed : buffer->trace.deallocations)
        deallocations[freed] = &arena;
    }
  }
  DeallocationRewriter rewriter(otherHolders, flow);
  for (auto [freed, arena] : deallocations)
    rewriter.rewrite(*freed, *arena);
  rewriter.eraseLeftovers();
  for (auto [alloc, replacement] : replacements) {
    alloc->getResult(0).replaceAllUsesWith(replacement);
    alloc->erase();
  }
}
