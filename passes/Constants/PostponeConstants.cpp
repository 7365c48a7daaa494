//===- PostponeConstants.cpp - Move work on constants into recipes --------===//
// The values that depend on constants alone form a graph, from the stored
// constants to the ops that run on the device. What to store is a cut through
// it. The cut of least bytes never exceeds the constants themselves, so a
// broadcast, a dequantisation or a second layout of a table stays in its
// kernel; the nearest such cut to the users leaves the least work for run time.
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "snug/Analysis/MinCut.h"
#include "snug/Analysis/Slices.h"
#include "snug/Passes/Constants.h"
#include "snug/Passes/Rewrites.h"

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
  void addFunction(func::FuncOp function) {
    function.walk([&](LoadOp load) {
      if (load->getParentOp() != function)
        nodes[getSymbolNode(load)].isSink = true;
    });
    for (Operation &op : function.getOps())
      addOp(&op);
  }

  /// The computed values to store, in program order.
  SmallVector<Value> chooseStoredValues() const {
    SmallVector<Value> stored;
    for (unsigned node : findMinCut(nodes))
      if (values[node])
        stored.push_back(values[node]);
    return stored;
  }

private:
  unsigned addNode(Type type, Value value) {
    nodes.push_back({getStorageCost(type)});
    values.push_back(value);
    return nodes.size() - 1;
  }

  /// All loads of a symbol are one node, since it is stored once.
  unsigned getSymbolNode(LoadOp load) {
    auto [entry, isNew] = symbolNodes.try_emplace(load.getSymbolAttr());
    if (isNew) {
      entry->second = addNode(load.getType(), nullptr);
      nodes.back().isSource = nodes.back().cost != CutNode::uncuttable;
    }
    return entry->second;
  }

  void addOp(Operation *op) {
    if (auto load = dyn_cast<LoadOp>(op)) {
      valueNodes[load] = getSymbolNode(load);
      return;
    }
    SetVector<Value> used = getUsedValues(op);
    bool isConstant =
        op->getNumResults() > 0 && !isa<DispatchOp>(op) &&
        isMemoryEffectFree(op) &&
        llvm::all_of(used, [&](Value v) { return valueNodes.contains(v); });
    SmallVector<unsigned> results;
    if (isConstant)
      for (Value result : op->getResults())
        results.push_back(valueNodes[result] =
                              addNode(result.getType(), result));
    for (Value value : used) {
      if (auto found = valueNodes.find(value); found != valueNodes.end()) {
        nodes[found->second].isSink |= !isConstant;
        llvm::append_range(nodes[found->second].successors, results);
      }
    }
  }

  std::vector<CutNode> nodes;
  /// For each node; null for a symbol.
  SmallVector<Value> values;
  DenseMap<Value, unsigned> valueNodes;
  DenseMap<Attribute, unsigned> symbolNodes;
};

struct PostponeConstantsPass
    : snug::impl::PostponeConstantsPassBase<PostponeConstantsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    ConstantGraph graph;
    for (auto function : module.getOps<func::FuncOp>())
      graph.addFunction(function);

    // From the last, so that each recipe starts at the stored constants.
    SymbolTable symbols(module);
    SmallVector<Value> stored = graph.chooseStoredValues();
    for (Value value : llvm::reverse(stored))
      postpone(value, symbols);
    for (auto function : module.getOps<func::FuncOp>())
      for (Block &block : function.getBlocks())
        eraseDeadOps(block);
    eraseUnusedConstants(module);
  }

  static void postpone(Value value, SymbolTable &symbols) {
    Slice slice(value, [](Value) { return false; });
    auto source = llvm::find_if(slice.ops, llvm::IsaPred<LoadOp>);
    std::string name = (cast<LoadOp>(*source).getSymbol() + ".folded").str();

    OpBuilder builder(value.getContext());
    auto constant = ConstantOp::create(builder, value.getLoc(), name,
                                       cast<RankedTensorType>(value.getType()),
                                       ElementsAttr());
    symbols.insert(constant,
                   value.getParentBlock()->getParentOp()->getIterator());
    builder.createBlock(&constant.getRecipe());
    YieldOp::create(builder, value.getLoc(), slice.clone(builder, {}));

    builder.setInsertionPointAfterValue(value);
    value.replaceAllUsesWith(LoadOp::create(
        builder, value.getLoc(), value.getType(), constant.getSymName()));
  }
};
} // namespace
