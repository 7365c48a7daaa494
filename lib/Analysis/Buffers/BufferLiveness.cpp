//===- BufferLiveness.cpp - When a buffer's bytes matter ------------------===//
// A buffer is needed at a step if a path leads from there to an access through
// a value that may hold it, without passing an op that overwrites all of it. It
// is live where it is needed and has been touched, so neither an early
// allocation nor a late deallocation costs anything. Upstream's Liveness is
// about values within one region; this follows the bytes through all regions.
// Weakness: only single ops count as overwriting, not loops or calls.
//===----------------------------------------------------------------------===//

#include "snug/Analysis/Buffers/BufferLiveness.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace snug;

static bool writesEveryElement(OpOperand &use) {
  Operation *op = use.getOwner();
  if (auto copy = dyn_cast<memref::CopyOp>(op))
    return &use == &copy.getTargetMutable();
  if (auto store = dyn_cast<memref::StoreOp>(op))
    return llvm::all_of(store.getMemRefType().getShape(),
                        [](int64_t extent) { return extent == 1; });
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  return structured && structured.isDpsInit(&use) &&
         structured.getMatchingBlockArgument(&use).use_empty() &&
         structured.getMatchingIndexingMap(&use).isPermutation();
}

static bool isAllOf(Value memref, Value buffer) {
  while (isa_and_present<memref::CastOp, memref::CollapseShapeOp,
                         memref::ExpandShapeOp>(memref.getDefiningOp()))
    memref = memref.getDefiningOp()->getOperand(0);
  return memref == buffer &&
         cast<MemRefType>(buffer.getType()).getLayout().isIdentity();
}

/// The steps that overwrite the buffer, and do nothing else with it.
static SmallVector<StepGraph::Step> findOverwrites(const StepGraph &graph,
                                                   const BufferTrace &trace) {
  llvm::MapVector<StepGraph::Step, bool> overwrites;
  for (OpOperand *access : trace.accesses) {
    Operation *op = access->getOwner();
    overwrites.try_emplace(graph.getUseStep(op), true).first->second &=
        graph.hasOwnStep(op) && writesEveryElement(*access) &&
        isAllOf(access->get(), trace.holders.front());
  }
  overwrites.remove_if([](auto &entry) { return !entry.second; });
  return llvm::to_vector(overwrites.keys());
}

/// For each holder, the one that it is a view of, or itself.
static DenseMap<Value, Value> findRoots(const BufferTrace &trace) {
  DenseMap<Value, Value> roots;
  for (Value holder : trace.holders) {
    auto view = holder.getDefiningOp<ViewLikeOpInterface>();
    Value root = view ? roots.lookup(view.getViewSource()) : Value();
    roots[holder] = root ? root : holder;
  }
  return roots;
}

BufferLife snug::computeLife(StepGraph &graph, const BufferTrace &trace,
                             ArrayRef<Operation *> rivals) {
  using Step = StepGraph::Step;
  Value buffer = trace.holders.front();
  Step allocation = graph.getDefinitionStep(buffer);
  SmallVector<OpOperand *> pending = trace.accesses;
  llvm::append_range(pending, trace.returns);
  SmallVector<Step> touches = llvm::map_to_vector(pending, [&](OpOperand *use) {
    return graph.getUseStep(use->getOwner());
  });
  BufferLife life;
  if (touches.empty()) {
    life.steps.ranges.push_back({allocation, allocation + 1});
    return life;
  }

  // The uses of each root and its views that are an access or may lead to one.
  DenseMap<Value, Value> roots = findRoots(trace);
  llvm::MapVector<Value, SmallVector<Step>> uses;
  while (!pending.empty()) {
    OpOperand *use = pending.pop_back_val();
    auto [entry, isNew] = uses.try_emplace(roots.at(use->get()));
    entry->second.push_back(graph.getUseStep(use->getOwner()));
    if (isNew)
      llvm::append_range(pending, trace.sources.lookup(entry->first));
  }

  // Otherwise its bytes may be needed under another name. Or it may share a
  // slot with a rival, on the grounds that it is dead when that is allocated.
  bool hasOneName =
      llvm::all_of(roots.values(), [&](Value root) { return root == buffer; });
  SmallVector<StepRange> needed;
  for (auto &[root, steps] : uses) {
    SmallVector<Step> barriers =
        hasOneName ? findOverwrites(graph, trace) : SmallVector<Step>();
    barriers.push_back(graph.getDefinitionStep(root));
    llvm::sort(barriers);
    StepSet before = graph.walkBack(std::move(steps), barriers);
    llvm::append_range(needed, before.ranges);
    if (root != buffer && before.find(allocation))
      life.carriers.insert(root);
    for (Operation *rival : rivals)
      if (before.find(graph.getUseStep(rival)))
        life.holdersAtRival[rival].push_back(root);
  }
  life.steps = graph.walkOn(std::move(touches), StepSet(std::move(needed)),
                            life.carriers.empty() ? std::optional(allocation)
                                                  : std::nullopt);
  return life;
}
