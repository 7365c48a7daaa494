//===- StepGraph.cpp - Control flow as a graph of steps -------------------===//
// A walk leaps over any stretch of steps that has one way in and one way out,
// be it straight code, an scf op or the blocks that one was lowered to. Two
// points bound such a stretch if the same jumps pass over both. So a walk costs
// a binary search for each level of nesting, however long the life.
// Weakness: a chain of blocks that each may jump to one exit is walked by step.
//===----------------------------------------------------------------------===//

#include "snug/Analysis/Buffers/StepGraph.h"

#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "snug/Analysis/Buffers/Forwarding.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace snug;

StepSet::StepSet(SmallVector<StepRange> anyRanges) {
  llvm::sort(anyRanges, [](StepRange left, StepRange right) {
    return left.lower < right.lower;
  });
  for (StepRange range : anyRanges) {
    if (ranges.empty() || ranges.back().upper < range.lower)
      ranges.push_back(range);
    ranges.back().upper = std::max(ranges.back().upper, range.upper);
  }
}

const StepRange *StepSet::find(uint32_t step) const {
  const StepRange *range = llvm::partition_point(
      ranges, [&](StepRange other) { return other.upper <= step; });
  return range != ranges.end() && range->lower <= step ? range : nullptr;
}

static bool hasSequentialRegions(Operation &op) {
  return op.getNumRegions() != 0 &&
         getRegionOrder(&op) == RegionOrder::Sequential;
}

StepGraph::StepGraph(Region &body) {
  number(body);
  connect(body);
  findLevels();
}

StepGraph::Step StepGraph::addStep() {
  nodes.emplace_back();
  return nodes.size() - 1;
}

void StepGraph::addEdge(Step from, Step to) {
  nodes[from].successors.push_back(to);
  nodes[to].predecessors.push_back(from);
}

void StepGraph::number(Region &region) {
  for (Block &block : region) {
    blockSteps[&block] = addStep();
    for (Operation &op : block) {
      Step step = addStep();
      bool isEntered = hasSequentialRegions(op);
      if (isEntered)
        for (Region &inner : op.getRegions())
          number(inner);
      opSteps[&op] = {step, isEntered ? addStep() : step};
    }
  }
}

void StepGraph::connect(Region &region) {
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

void StepGraph::connectBranches(Operation &op) {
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

void StepGraph::findLevels() {
  // A set of jumps is known by the exclusive or of their 128-bit hashes.
  using Jumps = std::pair<uint64_t, uint64_t>;
  auto toggle = [](Jumps &jumps, Jumps others) {
    jumps = {jumps.first ^ others.first, jumps.second ^ others.second};
  };
  std::vector<Jumps> endingAt(nodes.size() + 1);
  uint64_t jumpCount = 0;
  auto addJump = [&](Step from, Step to) {
    llvm::XXH128_hash_t hash =
        llvm::xxh3_128bits(llvm::bit_cast<std::array<uint8_t, 8>>(++jumpCount));
    for (Step end : {from, to})
      toggle(endingAt[end], {hash.low64, hash.high64});
  };
  for (Step step : llvm::seq<Step>(nodes.size())) {
    if (nodes[step].successors.empty())
      addJump(step, nodes.size());
    for (Step next : nodes[step].successors)
      if (next != step + 1)
        addJump(step, next);
  }

  DenseMap<Jumps, uint32_t> numbers;
  Jumps passing;
  for (Step step = 1; step < nodes.size(); ++step) {
    toggle(passing, endingAt[step - 1]);
    if (!llvm::is_contained(nodes[step - 1].successors, step))
      continue;
    uint32_t level = numbers.try_emplace(passing, numbers.size()).first->second;
    levels.resize(numbers.size());
    levels[level].push_back(step);
    nodes[step].level = level;
  }
}

StepGraph::Step StepGraph::getUseStep(Operation *op) const {
  while (!hasOwnStep(op))
    op = op->getParentOp();
  return opSteps.at(op).first;
}

StepGraph::Step StepGraph::getDefinitionStep(Value value) const {
  Block *block = value.getParentBlock();
  if (!blockSteps.contains(block))
    return getUseStep(block->getParentOp());
  if (Operation *op = value.getDefiningOp())
    return opSteps.at(op).second;
  return blockSteps.at(block);
}

StepSet StepGraph::walkBack(SmallVector<Step> ends, ArrayRef<Step> barriers) {
  SmallVector<StepRange> walked;
  for (++walkCount; !ends.empty();) {
    Step step = ends.pop_back_val();
    Node &node = nodes[step];
    if (std::exchange(node.lastWalk, walkCount) == walkCount)
      continue;
    walked.push_back({step, step + 1});
    const Step *barrier = llvm::upper_bound(barriers, step);
    Step least = barrier == barriers.begin() ? 0 : barrier[-1] + 1;
    if (least > step)
      continue;
    for (Step previous : node.predecessors) {
      if (previous + 1 == step) {
        walked.back().lower = *llvm::lower_bound(levels[*node.level], least);
        previous = walked.back().lower - 1;
      }
      ends.push_back(previous);
    }
  }
  return StepSet(std::move(walked));
}

StepSet StepGraph::walkOn(SmallVector<Step> starts, const StepSet &within,
                          std::optional<Step> barrier) {
  SmallVector<StepRange> walked;
  for (++walkCount; !starts.empty();) {
    Step step = starts.pop_back_val();
    const StepRange *range = within.find(step);
    if (!range || step == barrier ||
        std::exchange(nodes[step].lastWalk, walkCount) == walkCount)
      continue;
    walked.push_back({step, step + 1});
    Step most =
        barrier > step ? std::min(*barrier, range->upper) : range->upper;
    for (Step next : nodes[step].successors) {
      if (next == step + 1) {
        next = llvm::upper_bound(levels[*nodes[next].level], most)[-1];
        walked.back().upper = next;
      }
      starts.push_back(next);
    }
  }
  return StepSet(std::move(walked));
}
