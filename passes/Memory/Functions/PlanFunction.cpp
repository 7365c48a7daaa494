//===- PlanFunction.cpp - Plan the arenas of any bufferized function ------===//
// The planner packs intervals of steps, and the arms of a branch are different
// steps, so they share bytes by themselves. Buffers that flow into one value
// are the exception: those that two arms yield, or that a loop starts from and
// then carries, all seem live for as long as that value. They form a pool of
// slots beforehand, from which each allocation takes one that no carrier holds.
//===----------------------------------------------------------------------===//

#include "PlanFunction.h"

#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace snug;

using BufferList = SmallVector<MovableBuffer *, 1>;

/// Groups the buffers that are linked by flowing into the same values.
static std::vector<BufferList>
groupByHolders(MutableArrayRef<MovableBuffer> buffers) {
  llvm::IntEqClasses classes(buffers.size());
  DenseMap<Value, unsigned> firstHeld;
  for (auto [index, buffer] : llvm::enumerate(buffers))
    for (Value holder : buffer.trace.holders)
      classes.join(index, firstHeld.try_emplace(holder, index).first->second);
  classes.compress();

  std::vector<BufferList> groups(classes.getNumClasses());
  for (auto [index, buffer] : llvm::enumerate(buffers))
    groups[classes[index]].push_back(&buffer);
  return groups;
}

/// Whether, as `taker` picks a slot, it sees every value that needs `other`.
static bool avoids(MovableBuffer &taker, MovableBuffer &other) {
  return llvm::all_of(
      other.life.holdersAtRival.lookup(taker.alloc),
      [&](Value holder) { return taker.life.carriers.contains(holder); });
}

/// With equal sizes and lives that meet, a pool never raises the peak.
static bool shouldPool(MovableBuffer &left, MovableBuffer &right) {
  return left.sizeBytes == right.sizeBytes &&
         left.life.steps.lower < right.life.steps.upper &&
         right.life.steps.lower < left.life.steps.upper &&
         avoids(left, right) && avoids(right, left);
}

/// Computes the lives, and divides the buffers among pools.
static std::vector<BufferList> formPools(func::FuncOp function,
                                         MutableArrayRef<MovableBuffer> buffers,
                                         bool mayShare) {
  BufferLiveness liveness(function.getBody());
  std::vector<BufferList> pools;
  for (const BufferList &group : groupByHolders(buffers)) {
    SmallVector<Operation *> rivals;
    for (MovableBuffer *buffer : group)
      rivals.push_back(buffer->alloc);
    size_t firstPool = pools.size();
    for (MovableBuffer *buffer : group) {
      buffer->life = liveness.computeLife(buffer->trace, rivals);
      auto fits = [&](const BufferList &pool) {
        return mayShare && llvm::all_of(pool, [&](MovableBuffer *member) {
                 return shouldPool(*buffer, *member);
               });
      };
      auto pool = std::find_if(pools.begin() + firstPool, pools.end(), fits);
      (pool == pools.end() ? pools.emplace_back() : *pool).push_back(buffer);
    }
  }
  return pools;
}

/// Returns the buffers that may take each slot. Those with n carriers choose
/// among the first n + 1 slots of their pool.
static std::vector<BufferList> assignSlots(ArrayRef<BufferList> pools) {
  std::vector<BufferList> slots;
  for (const BufferList &pool : pools) {
    size_t first = slots.size();
    for (MovableBuffer *buffer : pool) {
      size_t end = first + buffer->life.carriers.size() + 1;
      slots.resize(std::max(slots.size(), end));
      for (size_t slot : llvm::seq(first, end))
        slots[slot].push_back(buffer);
    }
  }
  return slots;
}

static planner::Buffer describeSlot(const BufferList &takers,
                                    uint64_t leastAlignmentBytes) {
  planner::Buffer slot = {INT64_MAX, 0, takers.front()->sizeBytes,
                          leastAlignmentBytes};
  for (const MovableBuffer *buffer : takers) {
    slot.lower = std::min<int64_t>(slot.lower, buffer->life.steps.lower);
    slot.upper = std::max<int64_t>(slot.upper, buffer->life.steps.upper);
    slot.alignmentBytes = std::max(slot.alignmentBytes, buffer->alignmentBytes);
  }
  return slot;
}

static void explain(func::FuncOp function, const planner::Plan &plan,
                    MutableArrayRef<MovableBuffer> buffers) {
  uint64_t noReuseBytes = 0;
  for (const MovableBuffer &buffer : buffers)
    noReuseBytes = llvm::SaturatingMultiplyAdd<uint64_t>(
        buffer.sizeBytes, buffer.offsetsBytes.size(), noReuseBytes);
  InFlightDiagnostic remark =
      explainArena(function.getLoc(), plan, noReuseBytes);
  for (MovableBuffer &buffer : buffers)
    remark.attachNote(buffer.alloc.getLoc())
        << llvm::formatv("{0} bytes at {1:$[ or ]}", buffer.sizeBytes,
                         llvm::iterator_range(buffer.offsetsBytes));
}

static LogicalResult planMemorySpace(func::FuncOp function,
                                     MutableArrayRef<MovableBuffer> buffers,
                                     const ArenaOptions &options) {
  std::vector<BufferList> slots = assignSlots(formPools(
      function, buffers, options.planner.method != planner::Method::None));
  std::vector<planner::Buffer> requests;
  uint64_t alignmentBytes = 1;
  for (const BufferList &takers : slots) {
    requests.push_back(describeSlot(takers, options.alignmentBytes));
    alignmentBytes = std::max(alignmentBytes, requests.back().alignmentBytes);
  }
  FailureOr<planner::Plan> plan =
      runPlanner(function, requests, options.planner);
  if (failed(plan))
    return failure();
  for (auto [takers, offsetBytes] : llvm::zip(slots, plan->offsets))
    for (MovableBuffer *buffer : takers)
      buffer->offsetsBytes.push_back(offsetBytes);

  if (options.explain)
    explain(function, *plan, buffers);
  moveIntoArena(buffers,
                createArena(function, plan->arenaBytes, alignmentBytes,
                            buffers.front().alloc.getType().getMemorySpace()));
  return success();
}

LogicalResult snug::planFunction(func::FuncOp function, BufferFlow &flow,
                                 const ArenaOptions &options) {
  FailureOr<std::vector<MovableBuffer>> movable =
      findMovableBuffers(function, flow);
  if (failed(movable))
    return failure();
  llvm::MapVector<Attribute, std::vector<MovableBuffer>> bySpace;
  for (MovableBuffer &buffer : *movable)
    bySpace[buffer.alloc.getType().getMemorySpace()].push_back(
        std::move(buffer));

  for (std::vector<MovableBuffer> &buffers : bySpace.values()) {
    if (buffers.size() == 1 && isArena(buffers.front().alloc))
      continue;
    // Planning another memory space may have replaced ops that use these.
    if (bySpace.size() > 1)
      for (MovableBuffer &buffer : buffers)
        buffer.trace = flow.trace(buffer.alloc);
    if (failed(planMemorySpace(function, buffers, options)))
      return failure();
  }
  return success();
}
