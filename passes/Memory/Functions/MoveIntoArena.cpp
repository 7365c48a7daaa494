//===- MoveIntoArena.cpp - Replace allocations by views of an arena -------===//
// Two things are known only at run time, and both are read off addresses: which
// of its slots a loop still holds, and whether a value that is about to be
// freed is in the arena or is an allocation that was left alone.
//===----------------------------------------------------------------------===//

#include "PlanFunction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace snug;

/// Whether `memref` starts outside the `sizeBytes` at which `range` starts.
static Value createIsOutside(OpBuilder &builder, Location location,
                             Value memref, Value range, uint64_t sizeBytes) {
  Value address =
      memref::ExtractAlignedPointerAsIndexOp::create(builder, location, memref);
  Value start =
      memref::ExtractAlignedPointerAsIndexOp::create(builder, location, range);
  // An address below the start wraps around to a large distance.
  Value distance = arith::SubIOp::create(builder, location, address, start);
  Value size = arith::ConstantIndexOp::create(builder, location, sizeBytes);
  return arith::CmpIOp::create(builder, location, arith::CmpIPredicate::uge,
                               distance, size);
}

/// Views a slot that no carrier holds.
static Value createFreeSlot(OpBuilder &builder, MovableBuffer &buffer,
                            MemRefType type, Value arena) {
  Location location = buffer.alloc.getLoc();
  ArrayRef<uint64_t> offsetsBytes = buffer.offsetsBytes;
  Value chosen = createView(builder, location, type, arena, offsetsBytes[0]);
  for (uint64_t offsetBytes : offsetsBytes.drop_front()) {
    Value slot = createView(builder, location, type, arena, offsetBytes);
    Value isFree;
    for (Value carrier : buffer.life.carriers) {
      Value isElsewhere =
          createIsOutside(builder, location, carrier, slot, buffer.sizeBytes);
      isFree =
          isFree ? arith::AndIOp::create(builder, location, isFree, isElsewhere)
                 : isElsewhere;
    }
    chosen = arith::SelectOp::create(builder, location, isFree, slot, chosen);
  }
  return chosen;
}

static Value createReplacement(MovableBuffer &buffer, Value arena) {
  OpBuilder builder(buffer.alloc);
  MemRefType type = buffer.alloc.getType();
  if (type.getLayout().isIdentity())
    return createFreeSlot(builder, buffer, type, arena);

  // `memref.view` makes identity layouts only.
  auto flatType = MemRefType::get(buffer.spanElements, type.getElementType(),
                                  AffineMap(), type.getMemorySpace());
  auto [strides, offset] = type.getStridesAndOffset();
  return memref::ReinterpretCastOp::create(
      builder, buffer.alloc.getLoc(), type,
      createFreeSlot(builder, buffer, flatType, arena), offset, type.getShape(),
      strides);
}

namespace {

/// Keeps deallocations from freeing any part of an arena.
class DeallocationRewriter {
public:
  DeallocationRewriter(memref::AllocOp arena, DenseSet<Value> otherHolders)
      : arena(arena), otherHolders(std::move(otherHolders)) {}

  void rewrite(OpOperand &freed) {
    if (auto dealloc = dyn_cast<memref::DeallocOp>(freed.getOwner()))
      return rewrite(dealloc);
    auto dealloc = cast<bufferization::DeallocOp>(freed.getOwner());
    OpOperand &condition =
        dealloc.getConditionsMutable()[freed.getOperandNumber()];
    OpBuilder builder(dealloc);
    Location location = dealloc.getLoc();
    noteUnused(condition.get());
    if (otherHolders.contains(freed.get()))
      condition.set(arith::AndIOp::create(builder, location, condition.get(),
                                          isOutsideArena(builder, freed)));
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
  void rewrite(memref::DeallocOp dealloc) {
    if (otherHolders.contains(dealloc.getMemref())) {
      OpBuilder builder(dealloc);
      Value isOutside = isOutsideArena(builder, dealloc.getMemrefMutable());
      auto guard = scf::IfOp::create(builder, dealloc.getLoc(), isOutside);
      dealloc->moveBefore(guard.thenYield());
      return;
    }
    noteUnused(dealloc.getMemref());
    if (isa<scf::IfOp>(dealloc->getParentOp()))
      leftovers.insert(dealloc->getParentOp());
    dealloc.erase();
  }

  Value isOutsideArena(OpBuilder &builder, OpOperand &freed) {
    return createIsOutside(builder, freed.getOwner()->getLoc(), freed.get(),
                           arena, arena.getType().getNumElements());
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

  memref::AllocOp arena;
  DenseSet<Value> otherHolders;
  SetVector<Operation *> leftovers;
};

} // namespace

static void deallocateOnEveryExit(memref::AllocOp arena) {
  for (Block &block : *arena->getParentRegion()) {
    if (block.getNumSuccessors() != 0)
      continue;
    OpBuilder builder(&block.back());
    memref::DeallocOp::create(builder, arena.getLoc(), arena);
  }
}

void snug::moveIntoArena(MutableArrayRef<MovableBuffer> buffers,
                         memref::AllocOp arena) {
  DenseSet<Value> moved;
  SetVector<OpOperand *> deallocations;
  for (MovableBuffer &buffer : buffers) {
    moved.insert(buffer.alloc);
    deallocations.insert_range(buffer.trace.deallocations);
  }
  DeallocationRewriter rewriter(arena,
                                findOtherHolders(arena->getParentOp(), moved));

  // All are made first, since they name carriers, which must not be erased.
  SmallVector<Value> replacements;
  for (MovableBuffer &buffer : buffers)
    replacements.push_back(createReplacement(buffer, arena));
  for (OpOperand *freed : deallocations)
    rewriter.rewrite(*freed);
  rewriter.eraseLeftovers();
  for (auto [buffer, replacement] : llvm::zip(buffers, replacements)) {
    buffer.alloc.replaceAllUsesWith(replacement);
    buffer.alloc.erase();
  }
  if (!deallocations.empty())
    deallocateOnEveryExit(arena);
}
