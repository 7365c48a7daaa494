//===- FlowGraph.cpp - What a function does to its memrefs ----------------===//

#include "FlowGraph.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/RegionGraphTraits.h"
#include "llvm/ADT/DepthFirstIterator.h"

using namespace mlir;
using namespace snug::verify;

static bool isMemRef(Value value) {
  return value && isa<BaseMemRefType>(value.getType());
}

static bool runsInOrder(Operation *op) {
  return isa<RegionBranchOpInterface>(op) && !isParallel(op);
}

/// Whether its op sets each element of `operand`, and reads none through it.
static bool isFilled(OpOperand &operand) {
  return TypeSwitch<Operation *, bool>(operand.getOwner())
      .Case([&](memref::CopyOp) { return operand.getOperandNumber() == 1; })
      .Case([&](memref::StoreOp store) {
        MemRefType type = store.getMemRefType();
        return type.hasStaticShape() && type.getNumElements() == 1;
      })
      .Case([&](linalg::LinalgOp op) {
        return !op.isDpsInput(&operand) &&
               !op.payloadUsesValueFromOperand(&operand) &&
               op.getMatchingIndexingMap(&operand).isPermutation();
      })
      .Default(false);
}

namespace {
class GraphBuilder {
public:
  GraphBuilder(const Plan &plan, const ReturnedArguments &returned,
               SymbolTableCollection &symbols)
      : plan(plan), returned(returned), symbols(symbols) {}

  FlowGraph build(func::FuncOp function) {
    for (Value argument : function.getArguments())
      if (isMemRef(argument))
        getName(argument);
    addRegion(function.getBody());
    return std::move(graph);
  }

private:
  Name getName(Value memref) {
    return graph.names.try_emplace(memref, graph.names.size() + 1)
        .first->second;
  }
  unsigned addNode() {
    graph.nodes.emplace_back();
    return graph.nodes.size() - 1;
  }
  void link(unsigned from, unsigned to) {
    graph.nodes[from].successors.push_back(to);
    graph.nodes[to].predecessors.push_back(from);
  }
  /// Adds a node after `last`, and moves `last` to it.
  FlowNode &append(unsigned &last, Operation *op) {
    unsigned previous = std::exchange(last, addNode());
    link(previous, last);
    graph.nodes[last].op = op;
    return graph.nodes[last];
  }
  unsigned getStart(Block *block) {
    auto [start, isNew] = starts.try_emplace(block);
    if (isNew)
      start->second = addNode();
    return start->second;
  }

  void addMove(FlowNode &node, Value from, Value to);
  void addEdge(unsigned from, unsigned to, ValueRange sources,
               ValueRange targets);
  bool overwritesBuffer(OpOperand &operand) const;
  void addAccess(Operation *op, unsigned &last);
  void addChoices(Operation *op, unsigned &last);
  void addBranchingRegions(RegionBranchOpInterface op, unsigned &last);
  void addRepeatedRegions(Operation *op, unsigned &last);
  void addSuccessors(Operation *terminator, unsigned last);
  void addOp(Operation *op, unsigned &last);
  unsigned addBlock(Block *block);
  SmallVector<std::pair<Block *, unsigned>> addRegion(Region &region);

  const Plan &plan;
  const ReturnedArguments &returned;
  SymbolTableCollection &symbols;
  FlowGraph graph;
  DenseMap<Block *, unsigned> starts;
};
} // namespace

void GraphBuilder::addMove(FlowNode &node, Value from, Value to) {
  if (!isMemRef(to))
    return;
  node.defined.push_back(getName(to));
  if (isMemRef(from))
    node.moves.push_back({getName(from), getName(to)});
}

void GraphBuilder::addEdge(unsigned from, unsigned to, ValueRange sources,
                           ValueRange targets) {
  FlowNode &node = append(from, nullptr);
  for (auto [source, target] : llvm::zip(sources, targets))
    addMove(node, source, target);
  link(from, to);
}

bool GraphBuilder::overwritesBuffer(OpOperand &operand) const {
  Value whole = operand.get();
  const Buffer *buffer = plan.places.lookup(whole).buffer;
  if (!buffer || !isFilled(operand))
    return false;
  for (; whole != buffer->view; whole = whole.getDefiningOp()->getOperand(0))
    if (!isa<memref::CastOp, memref::CollapseShapeOp, memref::ExpandShapeOp>(
            whole.getDefiningOp()))
      return false;
  Operation *op = operand.getOwner();
  for (Operation *outer = op;
       outer->getParentRegion() != whole.getParentRegion();
       outer = outer->getParentOp())
    if (!runsInOrder(outer->getParentOp()))
      return false;
  unsigned uses = 0;
  op->walk([&](Operation *user) {
    for (OpOperand &use : user->getOpOperands())
      uses += plan.places.lookup(use.get()).buffer == buffer && isAccess(use);
  });
  return uses == 1;
}

void GraphBuilder::addAccess(Operation *op, unsigned &last) {
  SmallVector<Name, 2> accessed;
  SmallVector<Name, 1> overwritten;
  // The caller reads what is returned, and a slice stands for all its uses.
  bool handsOn =
      isa<func::ReturnOp>(op) ||
      (isa<memref::ViewOp>(op) && plan.slices.contains(op->getResult(0)));
  for (OpOperand &operand : op->getOpOperands()) {
    if (handsOn ? isMemRef(operand.get()) : isAccess(operand))
      accessed.push_back(getName(operand.get()));
    if (overwritesBuffer(operand))
      overwritten.push_back(getName(operand.get()));
  }
  auto inCallee = plan.calleeBuffers.find(op);
  if (accessed.empty() && inCallee == plan.calleeBuffers.end())
    return;
  FlowNode &node = append(last, op);
  node.accessed = accessed;
  node.overwritten = overwritten;
  if (inCallee != plan.calleeBuffers.end())
    node.calleeBuffers = inCallee->second;
}

/// For results that may be one of several operands.
void GraphBuilder::addChoices(Operation *op, unsigned &last) {
  if (llvm::none_of(op->getResults(), isMemRef))
    return;
  if (auto select = dyn_cast<arith::SelectOp>(op)) {
    FlowNode &node = append(last, op);
    addMove(node, select.getTrueValue(), select);
    addMove(node, select.getFalseValue(), select);
  } else if (auto call = dyn_cast<func::CallOp>(op)) {
    FlowNode &node = append(last, op);
    for (auto [argument, result] : returned.lookup(
             symbols.lookupNearestSymbolFrom(op, call.getCalleeAttr())))
      addMove(node, call.getOperand(argument), call.getResult(result));
  }
}

void GraphBuilder::addBranchingRegions(RegionBranchOpInterface op,
                                       unsigned &last) {
  unsigned end = addNode();
  auto addEdgesFrom = [&](RegionBranchPoint point, unsigned node) {
    SmallVector<RegionSuccessor> successors;
    op.getSuccessorRegions(point, successors);
    for (RegionSuccessor successor : successors) {
      Region *region = successor.getSuccessor();
      addEdge(node,
              region && !region->empty() ? getStart(&region->front()) : end,
              op.getSuccessorOperands(point, successor),
              successor.getSuccessorInputs());
    }
  };
  addEdgesFrom(RegionBranchPoint::parent(), last);
  for (Region &region : op->getRegions())
    for (auto [block, node] : addRegion(region)) {
      auto terminator =
          block->empty()
              ? nullptr
              : dyn_cast<RegionBranchTerminatorOpInterface>(block->back());
      if (terminator)
        addEdgesFrom(terminator, node);
      else
        link(node, end);
    }
  last = end;
}

/// Regions that run in parallel, or in a way that is not known, become a loop:
/// all that they use is then live together.
void GraphBuilder::addRepeatedRegions(Operation *op, unsigned &last) {
  append(last, op);
  unsigned head = last;
  addAccess(op, last);
  for (Region &region : op->getRegions()) {
    if (region.empty())
      continue;
    link(last, getStart(&region.front()));
    for (auto [block, node] : addRegion(region))
      link(node, head);
  }
}

void GraphBuilder::addSuccessors(Operation *terminator, unsigned last) {
  auto branch = dyn_cast<BranchOpInterface>(terminator);
  for (auto [number, block] : llvm::enumerate(terminator->getSuccessors())) {
    SmallVector<Value> sources(block->getNumArguments());
    for (unsigned i = 0; branch && i < sources.size(); ++i)
      sources[i] = branch.getSuccessorOperands(number)[i];
    addEdge(last, getStart(block), sources, block->getArguments());
  }
}

void GraphBuilder::addOp(Operation *op, unsigned &last) {
  if (runsInOrder(op))
    return addBranchingRegions(cast<RegionBranchOpInterface>(op), last);
  if (op->getNumRegions() > 0)
    return addRepeatedRegions(op, last);
  if (isa<func::ReturnOp>(op) ||
      !isa<BranchOpInterface, RegionBranchTerminatorOpInterface>(op))
    addAccess(op, last);
  addChoices(op, last);
  addSuccessors(op, last);
}

/// Returns its last node. A buffer is created just before its first use, so
/// that views at the top of a long block do not all meet each other.
unsigned GraphBuilder::addBlock(Block *block) {
  unsigned last = getStart(block);
  SmallVector<Name> declared;
  DenseMap<Name, const Buffer *> unused;
  auto create = [&](Name name) {
    const Buffer *buffer = unused.lookup(name);
    if (!unused.erase(name))
      return;
    FlowNode &node = append(last, buffer->view.getDefiningOp());
    node.created = buffer;
    node.defined = {name};
  };

  for (Operation &op : *block) {
    bool isView = false;
    for (OpResult result : op.getResults()) {
      const Buffer *buffer = plan.places.lookup(result).buffer;
      Value source = getViewedMemRef(result);
      isView |= bool(source);
      if (buffer && buffer->view == result) {
        declared.push_back(getName(result));
        unused[declared.back()] = buffer;
      } else if (source) {
        Name name = getName(source);
        graph.names[result] = name;
      }
    }
    if (op.getNumSuccessors() > 0)
      llvm::for_each(declared, create);
    if (!unused.empty() && !isView)
      op.walk([&](Operation *user) {
        for (Value operand : user->getOperands())
          create(graph.names.lookup(operand));
      });
    addOp(&op, last);
  }
  return last;
}

/// Returns the blocks that leave it, with their last nodes. Depth-first order
/// names each view before its uses.
SmallVector<std::pair<Block *, unsigned>>
GraphBuilder::addRegion(Region &region) {
  SmallVector<std::pair<Block *, unsigned>> exits;
  if (region.empty())
    return exits;
  for (Block *block : llvm::depth_first(&region.front())) {
    unsigned last = addBlock(block);
    if (block->hasNoSuccessors())
      exits.emplace_back(block, last);
  }
  return exits;
}

FlowGraph snug::verify::buildFlowGraph(func::FuncOp function, const Plan &plan,
                                       const ReturnedArguments &returned,
                                       SymbolTableCollection &symbols) {
  return GraphBuilder(plan, returned, symbols).build(function);
}

MoveTargets::MoveTargets(const FlowGraph &graph) {
  for (const FlowNode &node : graph.nodes)
    for (Move move : node.moves)
      targets[move.from].push_back(move.to);
}

SetVector<Name> MoveTargets::follow(Name name) const {
  SetVector<Name> reached;
  reached.insert(name);
  for (unsigned i = 0; i < reached.size(); ++i)
    reached.insert_range(targets.lookup(reached[i]));
  return reached;
}

void snug::verify::findLiveNames(FlowGraph &graph,
                                 const DenseSet<Name> &wanted) {
  // Each item is a node and a name that is live before it.
  SmallVector<std::pair<unsigned, Name>> worklist;
  for (auto [number, node] : llvm::enumerate(graph.nodes)) {
    for (Name name : node.accessed)
      worklist.emplace_back(number, name);
    for (Move move : node.moves)
      worklist.emplace_back(number, move.from);
  }
  while (!worklist.empty()) {
    auto [number, name] = worklist.pop_back_val();
    if (!wanted.contains(name))
      continue;
    for (unsigned before : graph.nodes[number].predecessors) {
      FlowNode &node = graph.nodes[before];
      if (node.liveAfter.test_and_set(name) &&
          !llvm::is_contained(node.defined, name))
        worklist.emplace_back(before, name);
    }
  }
}
