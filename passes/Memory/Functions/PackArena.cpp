//===- PackArena.cpp - Give the buffers of one arena their offsets --------===//
// The planner packs sets of steps, and the arms of a branch are different
// steps, so they share bytes by themselves. Buffers that flow into one value
// are the exception: those that two arms yield, or that a loop starts from and
// then carries, all seem live for as long as that value. They form a pool of
// slots beforehand, from which each allocation takes one that no carrier holds.
//===----------------------------------------------------------------------===//

#include "PlanFunction.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/ADT/IntEqClasses.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace snug;

BufferList FunctionArena::getBuffers() const {
  BufferList buffers;
  for (const BufferList &group : groups)
    buffers.append(group);
  // They all lie in one array, which is in the order of the text.
  llvm::sort(buffers);
  return buffers;
}

bool FunctionArena::isFreed() const {
  return llvm::any_of(getBuffers(), [](MovableBuffer *buffer) {
    return !buffer->trace.deallocations.empty();
  });
}

/// Groups the buffers that are linked by flowing into the same values.
static std::vector<BufferList>
groupByHolders(MutableArrayRef<MovableBuffer> buffers) {
  llvm::IntEqClasses classes(buffers.size());
  DenseMap<std::pair<Value, Attribute>, unsigned> firstHeld;
  for (auto [index, buffer] : llvm::enumerate(buffers))
    for (Value holder : buffer.trace.holders)
      classes.join(
          index,
          firstHeld.try_emplace({holder, buffer.type.getMemorySpace()}, index)
              .first->second);
  classes.compress();

  std::vector<BufferList> groups(classes.getNumClasses());
  for (auto [index, buffer] : llvm::enumerate(buffers))
    groups[classes[index]].push_back(&buffer);
  return groups;
}

std::vector<FunctionArena>
snug::divideAmongArenas(MutableArrayRef<MovableBuffer> buffers) {
  // The memory space, the allocator, and what sets a returned group apart.
  using Key = std::tuple<Attribute, unsigned, MovableBuffer *>;
  llvm::MapVector<Key, FunctionArena> arenas;
  for (const BufferList &group : groupByHolders(buffers)) {
    bool isReturned = llvm::any_of(group, [](MovableBuffer *buffer) {
      return !buffer->trace.returns.empty();
    });
    llvm::MapVector<Key, BufferList> parts;
    for (MovableBuffer *buffer : group) {
      auto onDevice = dyn_cast<gpu::AllocOp>(buffer->alloc);
      parts[{buffer->type.getMemorySpace(),
             onDevice ? 1 + onDevice.getHostShared() : 0,
             isReturned ? group.front() : nullptr}]
          .push_back(buffer);
    }
    for (auto &[key, part] : parts)
      arenas[key].groups.push_back(std::move(part));
  }
  return {std::make_move_iterator(arenas.values().begin()),
          std::make_move_iterator(arenas.values().end())};
}

/// Whether, as `taker` picks a slot, it sees every value that needs `other`.
static bool avoids(MovableBuffer &taker, MovableBuffer &other) {
  return llvm::all_of(
      other.life.holdersAtRival.lookup(taker.alloc),
      [&](Value holder) { return taker.life.carriers.contains(holder); });
}

static bool doLivesMeet(const BufferLife &left, const BufferLife &right) {
  auto startsWithin = [](const BufferLife &inner, const BufferLife &outer) {
    return llvm::any_of(inner.steps.ranges, [&](StepRange range) {
      return outer.steps.find(range.lower) != nullptr;
    });
  };
  return startsWithin(left, right) || startsWithin(right, left);
}

/// With equal sizes and lives that meet, a pool never raises the peak.
static bool shouldPool(MovableBuffer &left, MovableBuffer &right) {
  return left.sizeBytes == right.sizeBytes &&
         doLivesMeet(left.life, right.life) && avoids(left, right) &&
         avoids(right, left);
}

/// Computes the lives, and divides the buffers among pools.
static std::vector<BufferList> formPools(ArrayRef<BufferList> groups,
                                         StepGraph &graph, bool mayShare) {
  std::vector<BufferList> pools;
  for (const BufferList &group : groups) {
    SmallVector<Operation *> rivals;
    for (MovableBuffer *buffer : group)
      rivals.push_back(buffer->alloc);
    size_t firstPool = pools.size();
    for (MovableBuffer *buffer : group) {
      buffer->life = computeLife(graph, buffer->trace, rivals);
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

static planner::IntermittentBuffer describeSlot(const BufferList &takers,
                                                uint64_t alignmentBytes) {
  SmallVector<StepRange> ranges;
  for (const MovableBuffer *buffer : takers) {
    llvm::append_range(ranges, buffer->life.steps.ranges);
    alignmentBytes = std::max(alignmentBytes, buffer->alignmentBytes);
  }
  planner::IntermittentBuffer slot;
  StepSet steps(std::move(ranges));
  for (StepRange range : steps.ranges)
    slot.lives.push_back(
        {range.lower, range.upper, takers.front()->sizeBytes, alignmentBytes});
  return slot;
}

static uint64_t sumSizes(const FunctionArena &arena) {
  uint64_t totalBytes = 0;
  for (const MovableBuffer *buffer : arena.getBuffers())
    totalBytes = llvm::SaturatingMultiplyAdd<uint64_t>(
        buffer->sizeBytes, buffer->offsetsBytes.size(), totalBytes);
  return totalBytes;
}

static void explain(Operation *owner, const planner::Plan &plan,
                    const FunctionArena &arena) {
  InFlightDiagnostic remark =
      explainArena(owner->getLoc(), plan, sumSizes(arena));
  for (MovableBuffer *buffer : arena.getBuffers())
    remark.attachNote(buffer->alloc->getLoc())
        << llvm::formatv("{0} bytes at {1:$[ or ]}", buffer->sizeBytes,
                         llvm::iterator_range(buffer->offsetsBytes));
}

static std::string nameArena(Operation *owner, const FunctionArena &arena) {
  auto function = dyn_cast<func::FuncOp>(owner);
  if (!function)
    return llvm::formatv(
        "{0}, {1} at {2}", owner->getParentOfType<func::FuncOp>().getName(),
        owner->getName().getStringRef(), formatLocation(owner->getLoc()));
  std::string name = function.getName().str();
  for (MovableBuffer *buffer : arena.groups.front())
    if (!buffer->trace.returns.empty())
      return llvm::formatv("{0}, result {1}", name,
                           buffer->trace.returns.front()->getOperandNumber());
  if (Attribute space = arena.front().type.getMemorySpace())
    name += llvm::formatv(", memory space {0}", space);
  return isa<gpu::AllocOp>(arena.front().alloc) ? name + ", device" : name;
}

/// A slot with several lives is listed once for each.
static std::vector<PlannedBuffer>
listSlots(ArrayRef<BufferList> slots,
          ArrayRef<planner::IntermittentBuffer> requests,
          ArrayRef<uint64_t> offsetsBytes) {
  std::vector<PlannedBuffer> listed;
  for (auto [number, takers, request, offsetBytes] :
       llvm::enumerate(slots, requests, offsetsBytes)) {
    Location location = takers.front()->alloc->getLoc();
    auto named = dyn_cast<NameLoc>(location);
    std::string name = llvm::formatv(
        "{0}_{1}", named ? named.getName().getValue() : "buffer", number);
    for (auto [count, life] : llvm::enumerate(request.lives))
      listed.push_back({count == 0 ? name : name + "." + std::to_string(count),
                        formatLocation(location), uint32_t(life.lower),
                        uint32_t(life.upper), life.sizeBytes, offsetBytes});
  }
  llvm::stable_sort(listed, [](const auto &left, const auto &right) {
    return left.lower < right.lower;
  });
  return listed;
}

LogicalResult snug::packArena(FunctionArena &arena, StepGraph &graph,
                              Operation *owner, ModulePlanning &planning) {
  const ArenaOptions &options = planning.options;
  std::vector<BufferList> slots = assignSlots(formPools(
      arena.groups, graph, options.planner.method != planner::Method::None));
  std::vector<planner::IntermittentBuffer> requests;
  for (const BufferList &takers : slots) {
    requests.push_back(describeSlot(takers, options.alignmentBytes));
    arena.alignmentBytes = std::max(
        arena.alignmentBytes, requests.back().lives.front().alignmentBytes);
  }
  FailureOr<planner::Plan> plan =
      checkPlan(owner, planner::planWithHoles(requests, options.planner));
  if (failed(plan))
    return failure();
  arena.sizeBytes = plan->arenaBytes;
  for (auto [takers, offsetBytes] : llvm::zip(slots, plan->offsets))
    for (MovableBuffer *buffer : takers)
      buffer->offsetsBytes.push_back(offsetBytes);

  if (options.explain)
    explain(owner, *plan, arena);
  if (options.keepsPlans)
    planning.plans.push_back(
        {.name = nameArena(owner, arena),
         .arenaBytes = plan->arenaBytes,
         .lowerBoundBytes = plan->lowerBoundBytes,
         .noReuseBytes = sumSizes(arena),
         .optimal = plan->optimal,
         .buffers = listSlots(slots, requests, plan->offsets)});
  return success();
}
