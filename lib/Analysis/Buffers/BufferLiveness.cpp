//===- BufferLiveness.cpp - When a buffer's bytes matter ------------------===//
// A buffer is needed at a step if a path leads from there to an access through
// a value that may hold it. It is live where it is needed and has been touched,
// so neither an early allocation nor a late deallocation costs anything.
// Upstream's Liveness is about values within one region; this follows the bytes
// through all regions. Cost: for each holder, the steps from its definition to
// its uses. Weakness: a write never ends a life, so a buffer that is allocated
// outside a loop and used inside it is live for the whole loop.
//===----------------------------------------------------------------------===//

#include "snug/Analysis/Buffers/BufferLiveness.h"

#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "snug/Analysis/Buffers/Forwarding.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace snug;

static bool hasSequentialRegions(Operation &op) {
  return op.getNumRegions() != 0 &&
         getRegionOrder(&op) == RegionOrder::Sequential;
}

void BufferLiveness::StepSet::clear(size_t stepCount) {
  marks.resize(stepCount);
  ++mark;
}

BufferLiveness::BufferLiveness(Region &body) {
  number(body);
  connect(body);
}

BufferLiveness::Step BufferLiveness::addStep() {
  graph.emplace_back();
  return graph.size() - 1;
}

void BufferLiveness::addEdge(Step from, Step to) {
  graph[from].successors.push_back(to);
  graph[to].predecessors.push_back(from);
}

void BufferLiveness::number(Region &region) {
  for (Block &block : region) {
    blockSteps[&block] = addStep();
    for (Operation &op : block) {
      Step step = addStep();
      if (hasSequentialRegions(op)) {
        for (Region &inner : op.getRegions())
          number(inner);
        opSteps[&op] = {step, addStep()};
        continue;
      }
      op.walk([&](Operation *inner) { opSteps[inner] = {step, step}; });
      op.walk([&](Block *inner) { blockSteps[inner] = step; });
    }
  }
}

void BufferLiveness::connect(Region &region) {
  for (Block &block : region) {
    Step previous = blockSteps.at(&block);
    for (Operation &op : block) {
      addEdge(previous, opSteps.at(&op).first);
      previous = opSteps.at(&op).second;
      if (hasSequentialRegions(op))
        connectBranches(op);
    }
    for (Block *successor : block.getSuccessors())
      addEdge(previous, blockSteps.at(successor));
  }
}

void BufferLiveness::connectBranches(Operation &op) {
  for (Region &region : op.getRegions())
    connect(region);
  auto branch = cast<RegionBranchOpInterface>(op);
  for (RegionBranchPoint point : branch.getAllRegionBranchPoints()) {
    Operation *from =
        point.isParent() ? &op : point.getTerminatorPredecessorOrNull();
    SmallVector<RegionSuccessor> successors;
    branch.getSuccessorRegions(point, successors);
    for (RegionSuccessor successor : successors) {
      Region *region = successor.getSuccessor();
      addEdge(opSteps.at(from).first, region && !region->empty()
                                          ? blockSteps.at(&region->front())
                                          : opSteps.at(&op).second);
    }
  }
}

BufferLiveness::Step BufferLiveness::getDefinitionStep(Value value) const {
  if (Operation *op = value.getDefiningOp())
    return opSteps.at(op).second;
  return blockSteps.at(value.getParentBlock());
}

/// The steps on any path from the holder's definition to one of `uses`.
SmallVector<BufferLiveness::Step>
BufferLiveness::findStepsBeforeUses(Value holder, ArrayRef<OpOperand *> uses) {
  SmallVector<Step> steps;
  Step definition = getDefinitionStep(holder);
  SmallVector<Step> pending;
  for (OpOperand *use : uses)
    pending.push_back(opSteps.at(use->getOwner()).first);
  visited.clear(graph.size());
  while (!pending.empty()) {
    Step step = pending.pop_back_val();
    if (!visited.insert(step))
      continue;
    steps.push_back(step);
    if (step != definition)
      llvm::append_range(pending, graph[step].predecessors);
  }
  return steps;
}

StepRange BufferLiveness::spanTouchedSteps(const BufferTrace &trace,
                                           Step allocation, bool carried) {
  if (trace.accesses.empty())
    return {allocation, allocation + 1};
  SmallVector<Step> pending;
  for (OpOperand *access : trace.accesses)
    pending.push_back(opSteps.at(access->getOwner()).first);
  StepRange span = {pending.front(), pending.front() + 1};
  visited.clear(graph.size());
  while (!pending.empty()) {
    Step step = pending.pop_back_val();
    bool startsAfresh = step == allocation && !carried;
    if (startsAfresh || !needed.contains(step) || !visited.insert(step))
      continue;
    span = {std::min(span.lower, step), std::max(span.upper, step + 1)};
    llvm::append_range(pending, graph[step].successors);
  }
  return span;
}

/// For each holder, its uses that are an access or may lead to one.
static llvm::MapVector<Value, SmallVector<OpOperand *>>
findUsesThatLeadToAccesses(const BufferTrace &trace) {
  llvm::MapVector<Value, SmallVector<OpOperand *>> uses;
  SmallVector<OpOperand *> pending = trace.accesses;
  while (!pending.empty()) {
    OpOperand *use = pending.pop_back_val();
    auto [entry, isNew] = uses.try_emplace(use->get());
    entry->second.push_back(use);
    if (isNew)
      llvm::append_range(pending, trace.sources.lookup(use->get()));
  }
  return uses;
}

static Value skipViews(Value memref) {
  while (auto view = memref.getDefiningOp<ViewLikeOpInterface>())
    memref = view.getViewSource();
  return memref;
}

BufferLife BufferLiveness::computeLife(const BufferTrace &trace,
                                       ArrayRef<Operation *> rivals) {
  Value buffer = trace.holders.front();
  Step allocation = getDefinitionStep(buffer);
  DenseMap<Step, Operation *> rivalAtStep;
  for (Operation *rival : rivals)
    rivalAtStep[opSteps.at(rival).first] = rival;

  BufferLife life;
  needed.clear(graph.size());
  for (auto &[holder, uses] : findUsesThatLeadToAccesses(trace)) {
    Value root = skipViews(holder);
    for (Step step : findStepsBeforeUses(holder, uses)) {
      needed.insert(step);
      if (step == allocation && holder != buffer)
        life.carriers.insert(root);
      if (Operation *rival = rivalAtStep.lookup(step))
        life.holdersAtRival[rival].push_back(root);
    }
  }
  life.steps = spanTouchedSteps(trace, allocation, !life.carriers.empty());
  return life;
}
