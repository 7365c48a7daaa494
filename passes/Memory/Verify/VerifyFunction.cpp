//===- VerifyFunction.cpp - Search every path for an overlap --------------===//
// An overlap is a path that uses a buffer, then another on the same bytes, then
// the first again. Each execution of a view makes a new buffer. The search
// follows one buffer at a time through the names that carry it, and when a
// rival is created on its bytes it follows the two together. So buffers that
// meet only on different paths, such as those that two arms yield, never clash.
// An op that overwrites all of a buffer starts its life again.
// Cost: the total length of the suspects' lives, times the names of each.
// Weakness: conditions are ignored, and a choice by address is taken on trust.
//===----------------------------------------------------------------------===//

#include "FlowGraph.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace snug::verify;

namespace {
enum class Contents : uint8_t { Unused, Held, Lost };

/// What holds on some path.
struct Fact {
  Name name = noName;
  const Buffer *buffer = nullptr;
  Contents contents = Contents::Unused;
  /// Another buffer on the same bytes. It needs no name once it has been used.
  Name rivalName = noName;
  const Buffer *rival = nullptr;
  /// The use of the rival that lost the contents.
  Operation *intrusion = nullptr;
};

/// A select among slots that takes one which the compared memrefs are not in.
struct SlotChoice {
  SmallVector<const Buffer *> slots;
  SetVector<Name> compared;
};

class Search {
public:
  Search(const Plan &plan, const FlowGraph &graph);
  LogicalResult run();

private:
  void findSlotChoice(arith::SelectOp select);
  bool isAvoided(const FlowNode &node, Name chosen, const Buffer *slot,
                 Name other, const Buffer *otherBuffer) const;
  bool mayChoose(Name choice, Name name) const;
  const Buffer *findUsedRival(const FlowNode &node, const Fact &fact) const;
  void pass(unsigned number, const Fact &fact);
  void passCreation(unsigned number, const Fact &fact);
  void passMoves(unsigned number, const Fact &fact);
  LogicalResult passAccess(unsigned number, Fact fact);

  const Plan &plan;
  const FlowGraph &graph;
  MoveTargets targets;
  DenseMap<Operation *, SlotChoice> slotChoices;
  /// The operands that a result of a select or a call may be.
  DenseMap<Name, SmallVector<Name>> options;
  DenseMap<Name, const Buffer *> views;
  DenseSet<Name> movedNames;
  DenseSet<Name> overwrittenNames;
  /// Each fact holds before its node. Taking them in order finds the shortest
  /// path, which is the easiest to follow.
  std::deque<std::pair<unsigned, Fact>> worklist;
  DenseSet<std::tuple<unsigned, Name, const Buffer *, unsigned, Name,
                      const Buffer *>>
      seen;
};
} // namespace

Search::Search(const Plan &plan, const FlowGraph &graph)
    : plan(plan), graph(graph), targets(graph) {
  for (const FlowNode &node : graph.nodes) {
    if (node.created)
      views[node.defined[0]] = node.created;
    for (Move move : node.moves)
      movedNames.insert(move.from);
    overwrittenNames.insert_range(node.overwritten);
    if (!node.op)
      continue;
    for (Move move : node.moves)
      options[move.to].push_back(move.from);
    if (auto select = dyn_cast<arith::SelectOp>(node.op))
      findSlotChoice(select);
  }
}

void Search::findSlotChoice(arith::SelectOp select) {
  SlotChoice choice;
  for (Value option : {select.getTrueValue(), select.getFalseValue()}) {
    auto inner = slotChoices.find(option.getDefiningOp());
    if (inner != slotChoices.end())
      choice.slots.append(inner->second.slots);
    else if (const Buffer *slot = plan.places.lookup(option).buffer)
      choice.slots.push_back(slot);
    else
      return;
  }
  for (auto [number, slot] : llvm::enumerate(choice.slots))
    for (const Buffer *other : ArrayRef(choice.slots).take_front(number))
      if (slot->overlaps(*other))
        return;

  SetVector<Value> terms;
  terms.insert(select.getCondition());
  for (unsigned i = 0; i < terms.size(); ++i) {
    Operation *op = terms[i].getDefiningOp();
    if (isa_and_present<arith::AndIOp, arith::CmpIOp, arith::SubIOp>(op))
      terms.insert_range(op->getOperands());
    else if (isa_and_present<memref::ExtractAlignedPointerAsIndexOp>(op) &&
             !llvm::is_contained(choice.slots,
                                 plan.places.lookup(op->getOperand(0)).buffer))
      choice.compared.insert(graph.names.lookup(op->getOperand(0)));
  }
  // With too few slots, the last select of a chain may find none free.
  bool isLast = llvm::none_of(select->getUsers(), [](Operation *user) {
    return isa<arith::SelectOp>(user);
  });
  if (!choice.compared.empty() &&
      (!isLast || choice.slots.size() > choice.compared.size()))
    slotChoices[select] = std::move(choice);
}

/// Whether `node` never names `slot` `chosen` while `other` is in it. A name
/// that is not compared is trusted to be a copy of one that is, unless it is a
/// view, or its buffer never gets to such a name.
bool Search::isAvoided(const FlowNode &node, Name chosen, const Buffer *slot,
                       Name other, const Buffer *otherBuffer) const {
  auto choice = slotChoices.find(node.op);
  if (choice == slotChoices.end() || chosen != node.defined[0] ||
      slot->bytes != otherBuffer->bytes)
    return false;
  auto isCompared = [&](Name name) {
    return choice->second.compared.contains(name);
  };
  return isCompared(other) ||
         (!views.contains(other) &&
          llvm::any_of(targets.follow(graph.names.lookup(otherBuffer->view)),
                       isCompared));
}

bool Search::mayChoose(Name choice, Name name) const {
  if (!options.contains(choice))
    return false;
  llvm::SmallSetVector<Name, 8> reached;
  reached.insert(choice);
  for (unsigned i = 0; i < reached.size(); ++i)
    reached.insert_range(options.lookup(reached[i]));
  return reached.contains(name);
}

/// Hands on a fact that holds after a node.
void Search::pass(unsigned number, const Fact &fact) {
  const FlowNode &node = graph.nodes[number];
  if (!node.liveAfter.test(fact.name) ||
      (fact.rivalName != noName && !node.liveAfter.test(fact.rivalName)))
    return;
  for (unsigned next : node.successors) {
    // Remembering facts only where they multiply keeps straight code cheap.
    bool mayRepeat =
        !node.moves.empty() || graph.nodes[next].predecessors.size() > 1;
    if (!mayRepeat ||
        seen.insert({next, fact.name, fact.buffer, unsigned(fact.contents),
                     fact.rivalName, fact.rival})
            .second)
      worklist.emplace_back(next, fact);
  }
}

void Search::passCreation(unsigned number, const Fact &fact) {
  const Buffer *created = graph.nodes[number].created;
  Name name = graph.nodes[number].defined[0];
  pass(number, fact);
  if (fact.rival || !created->overlaps(*fact.buffer))
    return;
  // A view that keeps its name needs no following: `findUsedRival` knows it.
  if (movedNames.contains(name) || created == fact.buffer)
    pass(number, {fact.name, fact.buffer, fact.contents, name, created});
  if (movedNames.contains(fact.name) || !views.contains(fact.name))
    pass(number, {name, created, Contents::Unused, fact.name, fact.buffer});
}

const Buffer *Search::findUsedRival(const FlowNode &node,
                                    const Fact &fact) const {
  if (fact.rival)
    return llvm::is_contained(node.accessed, fact.rivalName) ? fact.rival
                                                             : nullptr;
  for (Name name : node.accessed)
    if (const Buffer *other = views.lookup(name);
        other && other != fact.buffer && other->overlaps(*fact.buffer))
      return other;
  for (const Buffer &other : node.calleeBuffers)
    if (other.overlaps(*fact.buffer))
      return &other;
  return nullptr;
}

void Search::passMoves(unsigned number, const Fact &fact) {
  const FlowNode &node = graph.nodes[number];
  auto getNewNames = [&](Name name) {
    SmallVector<Name> names;
    if (!llvm::is_contained(node.defined, name))
      names.push_back(name);
    for (Move move : node.moves)
      if (move.from == name)
        names.push_back(move.to);
    return names;
  };
  Fact moved = fact;
  for (Name name : getNewNames(fact.name))
    for (Name rivalName : getNewNames(fact.rivalName)) {
      if (rivalName != noName &&
          (name == rivalName ||
           isAvoided(node, name, fact.buffer, rivalName, fact.rival) ||
           isAvoided(node, rivalName, fact.rival, name, fact.buffer)))
        continue;
      moved.name = name;
      moved.rivalName = rivalName;
      pass(number, moved);
    }
}

LogicalResult Search::passAccess(unsigned number, Fact fact) {
  const FlowNode &node = graph.nodes[number];
  if (fact.contents == Contents::Lost &&
      llvm::is_contained(node.overwritten, fact.name))
    return success();
  bool isUsed = llvm::is_contained(node.accessed, fact.name);
  if (fact.contents == Contents::Unused &&
      (isUsed || llvm::any_of(node.accessed, [&](Name name) {
         return name != fact.rivalName && mayChoose(name, fact.name);
       })))
    fact.contents = Contents::Held;
  if (const Buffer *rival = fact.contents == Contents::Held
                                ? findUsedRival(node, fact)
                                : nullptr) {
    // For the next life, since the fact of the loss ends where that starts.
    fact.contents = Contents::Unused;
    if (overwrittenNames.contains(fact.name))
      pass(number, fact);
    fact = {fact.name, fact.buffer, Contents::Lost, noName, rival, node.op};
  }
  if (fact.contents == Contents::Lost && isUsed) {
    reportOverlap(fact.intrusion, *fact.rival, *fact.buffer, node.op);
    return failure();
  }
  pass(number, fact);
  return success();
}

LogicalResult Search::run() {
  for (auto [start, creation] : llvm::enumerate(graph.nodes)) {
    if (creation.created)
      pass(start, {creation.defined[0], creation.created});
    while (!worklist.empty()) {
      auto [number, fact] = worklist.front();
      worklist.pop_front();
      const FlowNode &node = graph.nodes[number];
      if (node.created)
        passCreation(number, fact);
      else if (!node.defined.empty())
        passMoves(number, fact);
      else if (failed(passAccess(number, fact)))
        return failure();
    }
  }
  return success();
}

LogicalResult snug::verify::verifyFunction(func::FuncOp function,
                                           const Plan &plan,
                                           const ReturnedArguments &returned,
                                           SymbolTableCollection &symbols) {
  FlowGraph graph = buildFlowGraph(function, plan, returned, symbols);
  findLiveNames(graph, findSuspects(graph, plan));
  return Search(plan, graph).run();
}
