//===- PlanFunction.cpp - Plan a function, and provide its arenas ---------===//
// Weakness: a callee's arena is one block for the whole call, and its arguments
// and results are live throughout, so inlining may save more.
//===----------------------------------------------------------------------===//

#include "PlanFunction.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace snug;

InFlightDiagnostic ModulePlanning::explainUnplanned(Location location,
                                                    const Twine &reason) {
  hasRefused |= options.strict;
  InFlightDiagnostic diagnostic =
      options.strict ? emitError(location) : emitRemark(location);
  diagnostic << "buffer is not planned: " << reason;
  return diagnostic;
}

static MemRefType getBytesType(uint64_t sizeBytes, MemRefType like) {
  return MemRefType::get(int64_t(sizeBytes),
                         IntegerType::get(like.getContext(), 8), AffineMap(),
                         like.getMemorySpace());
}

static MemRefType getBytesType(const FunctionArena &arena) {
  return getBytesType(arena.sizeBytes, arena.front().type);
}

/// Allocates an arena for the time that `op` runs, or longer unless `isFreed`.
static Value allocateAround(Operation *op, MemRefType type,
                            uint64_t alignmentBytes, bool isFreed) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Value bytes = memref::AllocOp::create(
      builder, type, builder.getI64IntegerAttr(int64_t(alignmentBytes)));
  builder.setInsertionPointAfter(op);
  if (isFreed)
    memref::DeallocOp::create(builder, bytes);
  return bytes;
}

static void raiseAlignment(memref::GlobalOp global, uint64_t alignmentBytes) {
  global.setAlignment(
      std::max(global.getAlignment().value_or(1), alignmentBytes));
}

void snug::sizeSharedGlobals(ModulePlanning &planning) {
  for (auto &[key, users] : planning.sharedGlobals) {
    MemRefType largest = users.front().getType();
    for (memref::GetGlobalOp user : users)
      if (user.getType().getDimSize(0) > largest.getDimSize(0))
        largest = user.getType();
    for (memref::GetGlobalOp user : users)
      user.getResult().setType(largest);
    planning.symbols
        .lookupSymbolIn<memref::GlobalOp>(key.first,
                                          users.front().getNameAttr())
        .setType(largest);
  }
}

namespace {
class FunctionPlanner {
public:
  FunctionPlanner(const FunctionRole &role, ModulePlanning &planning)
      : role(role), function(role.function), planning(planning) {}

  LogicalResult run();

private:
  LogicalResult planParallelBody(const ParallelBody &body);
  LogicalResult planBody();
  LogicalResult pack(Region &region, MutableArrayRef<FunctionArena> arenas);
  DenseSet<Value> findOtherHolders(Region &region,
                                   ArrayRef<FunctionArena> arenas);
  void explainHeap(const FunctionArena &arena);
  Value allocateOnHeap(const FunctionArena &arena);
  Value allocateOnDevice(const FunctionArena &arena);
  Value getGlobal(const FunctionArena &arena);
  Value takeFromCallers(const FunctionArena &arena,
                        const DenseSet<Value> &otherHolders);
  template <typename Dealloc, typename... Operands>
  void freeOnEveryExit(Operands... operands);

  const FunctionRole &role;
  func::FuncOp function;
  ModulePlanning &planning;
  SizeBounds bounds;
};
} // namespace

template <typename Dealloc, typename... Operands>
void FunctionPlanner::freeOnEveryExit(Operands... operands) {
  for (Block &block : function.getBody()) {
    OpBuilder builder(&block.back());
    if (block.getNumSuccessors() == 0)
      Dealloc::create(builder, function.getLoc(), operands...);
  }
}

void FunctionPlanner::explainHeap(const FunctionArena &arena) {
  if (!role.whyHeap || isa<gpu::AllocOp>(arena.front().alloc))
    return;
  planning.explainUnplanned(arena.front().alloc->getLoc(),
                            "@" + function.getName() +
                                " keeps an allocation of its own, since " +
                                role.whyHeap.reason)
          .attachNote(role.whyHeap.op->getLoc())
      << "through this '" << role.whyHeap.op->getName() << "'";
}

Value FunctionPlanner::allocateOnHeap(const FunctionArena &arena) {
  Value bytes = createArena(function, arena.sizeBytes, arena.alignmentBytes,
                            arena.front().type.getMemorySpace());
  if (arena.isFreed())
    freeOnEveryExit<memref::DeallocOp>(bytes);
  return bytes;
}

Value FunctionPlanner::allocateOnDevice(const FunctionArena &arena) {
  auto builder = OpBuilder::atBlockBegin(&function.front());
  Value bytes = gpu::AllocOp::create(
                    builder, function.getLoc(), getBytesType(arena), Type(),
                    ValueRange(), ValueRange(), ValueRange(),
                    cast<gpu::AllocOp>(arena.front().alloc).getHostShared())
                    .getMemref();
  if (arena.isFreed())
    freeOnEveryExit<gpu::DeallocOp>(Type(), ValueRange(), bytes);
  return bytes;
}

Value FunctionPlanner::getGlobal(const FunctionArena &arena) {
  Operation *module = function->getParentOp();
  SymbolTable &table = planning.symbols.getSymbolTable(module);
  MemRefType type = getBytesType(arena);
  bool isShared = planning.options.spansModule;
  auto &users = planning.sharedGlobals[{module, type.getMemorySpace()}];
  ImplicitLocOpBuilder builder(function.getLoc(), function.getContext());
  memref::GlobalOp global;
  if (isShared && !users.empty()) {
    global = table.lookup<memref::GlobalOp>(users.front().getName());
  } else {
    global = memref::GlobalOp::create(
        builder, isShared ? "arena" : (function.getName() + "_arena").str(),
        builder.getStringAttr("private"), type, builder.getUnitAttr(),
        /*constant=*/false, IntegerAttr());
    table.insert(global, module->getRegion(0).front().begin());
    users.clear();
  }
  raiseAlignment(global, arena.alignmentBytes);
  builder.setInsertionPointToStart(&function.front());
  users.push_back(memref::GetGlobalOp::create(builder, type, global.getName()));
  return users.back();
}

Value FunctionPlanner::takeFromCallers(const FunctionArena &arena,
                                       const DenseSet<Value> &otherHolders) {
  Builder builder(function.getContext());
  MemRefType type = getBytesType(arena);
  unsigned position = function.getNumArguments();
  NamedAttribute aligned(
      "llvm.align", builder.getI64IntegerAttr(int64_t(arena.alignmentBytes)));
  (void)function.insertArgument(
      position, type, builder.getDictionaryAttr(aligned), function.getLoc());

  SetVector<unsigned> results;
  for (MovableBuffer *buffer : arena.getBuffers())
    for (OpOperand *returned : buffer->trace.returns)
      results.insert(returned->getOperandNumber());
  auto isCertain = [&](unsigned result) {
    return llvm::none_of(function.getOps<func::ReturnOp>(), [&](auto exit) {
      return otherHolders.contains(exit.getOperand(result));
    });
  };
  planning.flow.addArenaArgument(function.getArgument(position),
                                 results.getArrayRef(),
                                 llvm::filter_to_vector(results, isCertain));

  // The callers free a returned buffer themselves.
  bool isFreed = results.empty() && arena.isFreed();
  for (func::CallOp call : role.calls) {
    call.getOperandsMutable().append(
        allocateAround(call, type, arena.alignmentBytes, isFreed));
    if (ArrayAttr attributes = call.getArgAttrsAttr()) {
      SmallVector<Attribute> extended(attributes.getValue());
      extended.push_back(builder.getDictionaryAttr({}));
      call.setArgAttrsAttr(builder.getArrayAttr(extended));
    }
  }
  return function.getArgument(position);
}

LogicalResult FunctionPlanner::pack(Region &region,
                                    MutableArrayRef<FunctionArena> arenas) {
  if (arenas.empty())
    return success();
  StepGraph graph(region);
  return success(llvm::all_of(arenas, [&](FunctionArena &arena) {
    return succeeded(packArena(arena, graph, region.getParentOp(), planning));
  }));
}

DenseSet<Value>
FunctionPlanner::findOtherHolders(Region &region,
                                  ArrayRef<FunctionArena> arenas) {
  DenseSet<Value> moved;
  for (const FunctionArena &arena : arenas)
    for (MovableBuffer *buffer : arena.getBuffers())
      moved.insert(buffer->alloc->getResult(0));
  return moved.empty() ? moved : planning.flow.findOtherHolders(region, moved);
}

LogicalResult FunctionPlanner::planParallelBody(const ParallelBody &body) {
  FailureOr<std::vector<MovableBuffer>> buffers =
      findMovableBuffers(*body.region, role, bounds, planning);
  if (failed(buffers))
    return failure();
  std::vector<FunctionArena> arenas = divideAmongArenas(*buffers);
  if (failed(pack(*body.region, arenas)))
    return failure();

  uint64_t copies = body.countCopies();
  auto getSliceBytes = [](const FunctionArena &arena) {
    return llvm::alignTo(arena.sizeBytes, arena.alignmentBytes);
  };
  auto getTotalBytes = [&](const FunctionArena &arena) {
    return llvm::SaturatingMultiply(getSliceBytes(arena), copies);
  };
  for (const FunctionArena &arena : arenas)
    if (!planning.options.mayKeepHeap() &&
        !llvm::isUInt<63>(getTotalBytes(arena)))
      return emitError(
          body.anchor->getLoc(),
          "a slice for each iteration would take 2^63 bytes or more");
  llvm::erase_if(arenas, [&](const FunctionArena &arena) {
    if (!planning.options.isWasteful(getTotalBytes(arena)))
      return false;
    for (MovableBuffer *buffer : arena.getBuffers())
      planning.explainUnplanned(buffer->alloc->getLoc(),
                                "slices for " + Twine(copies) +
                                    " parallel iterations would take " +
                                    Twine(getTotalBytes(arena)) + " bytes");
    return true;
  });

  DenseSet<Value> otherHolders = findOtherHolders(*body.region, arenas);
  for (FunctionArena &arena : arenas) {
    Value slices = allocateAround(
        body.anchor, getBytesType(getTotalBytes(arena), arena.front().type),
        arena.alignmentBytes, arena.isFreed());
    arena.bytes =
        createOwnSlice(body, slices, getSliceBytes(arena), planning.symbols);
  }
  moveIntoArenas(arenas, otherHolders, planning.flow);
  return success();
}

LogicalResult FunctionPlanner::planBody() {
  Region &body = function.getBody();
  FailureOr<std::vector<MovableBuffer>> buffers =
      findMovableBuffers(body, role, bounds, planning);
  if (failed(buffers))
    return failure();
  std::vector<FunctionArena> arenas = divideAmongArenas(*buffers);
  for (const FunctionArena &arena : arenas)
    explainHeap(arena);
  llvm::erase_if(arenas, [&](const FunctionArena &arena) {
    Operation *alloc = arena.front().alloc;
    return arena.getBuffers().size() == 1 && isArena(alloc) &&
           (isa<gpu::AllocOp>(alloc) || role.storage == Storage::Heap);
  });
  if (failed(pack(body, arenas)))
    return failure();

  DenseSet<Value> otherHolders = findOtherHolders(body, arenas);
  for (FunctionArena &arena : arenas) {
    if (isa<gpu::AllocOp>(arena.front().alloc))
      arena.bytes = allocateOnDevice(arena);
    else if (role.storage == Storage::Heap)
      arena.bytes = allocateOnHeap(arena);
    else if (role.storage == Storage::Global)
      arena.bytes = getGlobal(arena);
    else
      arena.bytes = takeFromCallers(arena, otherHolders);
  }
  moveIntoArenas(arenas, otherHolders, planning.flow);
  return success();
}

LogicalResult FunctionPlanner::run() {
  // Each bound builds on the earlier ones, so they are found in text order.
  function.walk([&](Operation *op) {
    if (isAllocation(op))
      for (Value size : getDynamicSizes(op))
        bounds.findUpperBound(size);
  });
  // Inner bodies first, since their slices are buffers of the outer ones.
  SmallVector<ParallelBody> bodies;
  function.walk([&](Operation *op) {
    if (std::optional<ParallelBody> body = matchParallelBody(op, bounds);
        body && op->getParentOfType<FunctionOpInterface>() == function)
      bodies.push_back(*body);
  });
  for (const ParallelBody &body : bodies)
    if (failed(planParallelBody(body)))
      return failure();
  return planBody();
}

LogicalResult snug::planFunction(const FunctionRole &role,
                                 ModulePlanning &planning) {
  return FunctionPlanner(role, planning).run();
}
