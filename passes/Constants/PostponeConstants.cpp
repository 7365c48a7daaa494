//===- PostponeConstants.cpp - Move work on constants into recipes --------===//
// The values that depend on constants alone form a graph, from the stored
// constants to the ops that run on the device. What to store is a cut through
// it. The cut of least bytes never exceeds the constants themselves, so a
// broadcast, a dequantisation or a second layout of a table stays in its
// kernel; the nearest such cut to the users leaves the least work for run time.
// Equal work is one node, in whichever entry points it is done.
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "snug/Analysis/Graph/Bodies.h"
#include "snug/Analysis/Graph/MinCut.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Passes/Constants.h"
#include "snug/Transforms/Rewrites.h"
#include "llvm/Support/FormatVariadic.h"

#include <unordered_map>

namespace snug {
#define GEN_PASS_DEF_POSTPONECONSTANTSPASS
#include "snug/Passes/Constants.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

static uint64_t getStorageCost(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || !tensor.hasStaticShape() ||
      !tensor.getElementType().isIntOrIndexOrFloat())
    return CutNode::uncuttable;
  // Nothing is free, so that the cut takes no value needlessly.
  return std::max<uint64_t>(getSizeBytes(tensor).value_or(CutNode::uncuttable),
                            1);
}

namespace {

class ConstantGraph {
public:
  void addBody(Block &body) {
    for (Operation &op : body)
      addOp(&op);
  }

  /// Kernels read this symbol in some way that the graph does not show.
  void keep(LoadOp load) { nodes[getSymbolNode(load)].isSink = true; }

  /// Why the work that follows a node of the cut is left to run time; empty if
  /// there is none.
  std::string explainUnfolded(unsigned node) const {
    uint64_t neededBytes = 0;
    SetVector<unsigned> later;
    later.insert_range(nodes[node].successors);
    for (size_t next = 0; next < later.size(); ++next) {
      const CutNode &successor = nodes[later[next]];
      if (successor.isSink)
        neededBytes = llvm::SaturatingAdd(neededBytes, successor.cost);
      later.insert_range(successor.successors);
    }
    if (neededBytes == 0)
      return "";
    if (neededBytes == CutNode::uncuttable)
      return "kernels take single elements of it";
    return llvm::formatv("the results of the ops on it would take {0} bytes{1}",
                         neededBytes,
                         nodes[node].isSink ? ", beside its own" : "");
  }

  std::vector<CutNode> nodes;
  /// The equal values that each node stands for; a symbol's are its loads.
  std::vector<SmallVector<Value, 1>> values;

private:
  unsigned addNode(Type type) {
    nodes.push_back({getStorageCost(type)});
    values.emplace_back();
    return nodes.size() - 1;
  }

  void assign(Value value, unsigned node) {
    valueNodes[value] = node;
    values[node].push_back(value);
  }

  unsigned getSymbolNode(LoadOp load) {
    auto [entry, isNew] = symbolNodes.try_emplace(load.getSymbolAttr());
    if (isNew) {
      entry->second = addNode(load.getType());
      nodes.back().isSource = nodes.back().cost != CutNode::uncuttable;
    }
    assign(load, entry->second);
    return entry->second;
  }

  bool doSameWork(Operation *left, Operation *right) const {
    DenseMap<Value, Value> inner;
    auto areEqual = [&](Value a, Value b) {
      return success(valueNodes.contains(a) && valueNodes.contains(b)
                         ? valueNodes.at(a) == valueNodes.at(b)
                         : inner.lookup(a) == b);
    };
    return OperationEquivalence::isEquivalentTo(
        left, right, areEqual, [&](Value a, Value b) { inner[a] = b; },
        OperationEquivalence::IgnoreLocations);
  }

  void addWork(Operation *op, ArrayRef<Value> used) {
    size_t hash = OperationEquivalence::computeHash(
        op,
        [&](Value operand) { return llvm::hash_value(valueNodes.at(operand)); },
        OperationEquivalence::ignoreHashValue,
        OperationEquivalence::IgnoreLocations);
    for (Operation *earlier : work[hash]) {
      if (!doSameWork(earlier, op))
        continue;
      for (auto [result, equal] :
           llvm::zip_equal(op->getResults(), earlier->getResults()))
        assign(result, valueNodes.at(equal));
      return;
    }
    work[hash].push_back(op);
    for (Value result : op->getResults()) {
      unsigned node = addNode(result.getType());
      assign(result, node);
      for (Value operand : used)
        nodes[valueNodes.at(operand)].successors.push_back(node);
    }
  }

  void addOp(Operation *op) {
    if (isConstantLoad(op)) {
      getSymbolNode(cast<LoadOp>(op));
      return;
    }
    if (!isControlFlow(op))
      op->walk([&](LoadOp load) {
        if (isConstantLoad(load))
          keep(load);
      });
    SetVector<Value> used = getUsedValues(op);
    if (op->getNumResults() > 0 && !hasStoredResults(op) &&
        isMemoryEffectFree(op) &&
        llvm::all_of(used, [&](Value v) { return valueNodes.contains(v); }))
      return addWork(op, used.getArrayRef());
    for (Value value : used)
      if (auto found = valueNodes.find(value); found != valueNodes.end())
        nodes[found->second].isSink = true;
  }

  DenseMap<Value, unsigned> valueNodes;
  DenseMap<Attribute, unsigned> symbolNodes;
  std::unordered_map<size_t, SmallVector<Operation *, 1>> work;
};

struct PostponeConstantsPass
    : snug::impl::PostponeConstantsPassBase<PostponeConstantsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SmallVector<Block *> bodies = getBodies(module);
    ConstantGraph graph;
    for (Block *body : bodies)
      graph.addBody(*body);
    for (auto function : module.getOps<func::FuncOp>())
      if (!function.getBody().hasOneBlock())
        function.walk([&](LoadOp load) {
          if (isConstantLoad(load))
            graph.keep(load);
        });

    // From the last, so that each recipe starts at the stored constants.
    SymbolTable symbols(module);
    std::vector<unsigned> cut = findMinCut(graph.nodes);
    for (unsigned node : llvm::reverse(cut)) {
      auto load = graph.values[node].front().getDefiningOp<LoadOp>();
      ConstantOp stored = load ? symbols.lookup<ConstantOp>(load.getSymbol())
                               : postpone(graph.values[node], symbols);
      if (std::string reason = graph.explainUnfolded(node); !reason.empty())
        attr::unfolded.set(stored, StringAttr::get(&getContext(), reason));
    }
    eraseDeadOps(bodies);
    eraseUnusedSymbols(module);
  }

  static ConstantOp postpone(ArrayRef<Value> equalValues,
                             SymbolTable &symbols) {
    Value first = equalValues.front();
    Subgraph subgraph(first, [](Value) { return false; });
    auto source = llvm::find_if(subgraph.ops, llvm::IsaPred<LoadOp>);
    std::string name = (cast<LoadOp>(*source).getSymbol() + ".folded").str();

    OpBuilder builder(first.getContext());
    auto constant = ConstantOp::create(builder, first.getLoc(), name,
                                       cast<RankedTensorType>(first.getType()));
    symbols.insert(
        constant,
        first.getDefiningOp()->getParentOfType<func::FuncOp>()->getIterator());
    builder.createBlock(&constant.getRecipe());
    YieldOp::create(builder, first.getLoc(), subgraph.clone(builder, {}));

    // One load for each block, so that it takes one binding.
    DenseMap<Block *, Value> loads;
    for (Value value : equalValues) {
      Value &load = loads[value.getParentBlock()];
      builder.setInsertionPointAfterValue(value);
      if (!load)
        load = createLoad(builder, value.getLoc(), constant);
      value.replaceAllUsesWith(load);
    }
    return constant;
  }
};

} // namespace
