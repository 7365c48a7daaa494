//===- ThreadState.cpp - Make state functional ----------------------------===//

#include "ImportSteps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "snug/Dialect/Snug.h"

using namespace mlir;
using namespace snug;

/// The current value of each state.
using StateValues = llvm::MapVector<StringAttr, Value>;

static void threadBlock(Block &block, StateValues &values);

/// A copy of `op`, which takes over its regions, with more operands and
/// results.
static Operation *extend(Operation *op, ValueRange operands,
                         TypeRange results) {
  OperationState state(op->getLoc(), op->getName(), op->getOperands(),
                       op->getResultTypes(), op->getAttrs());
  state.addOperands(operands);
  state.addTypes(results);
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  Operation *extended = OpBuilder(op).create(state);
  op->replaceAllUsesWith(
      extended->getResults().take_front(op->getNumResults()));
  op->erase();
  return extended;
}

/// The states that `op` stores become its results, and a loop's carried values.
static void threadRegions(Operation *op, StateValues &values) {
  SetVector<StringAttr> stored;
  op->walk(
      [&](StoreOp store) { stored.insert(store.getSymbolAttr().getAttr()); });
  auto collect = [&](const StateValues &from) {
    return llvm::map_to_vector(
        stored, [&](StringAttr state) { return from.lookup(state); });
  };
  bool isLoop = !isa<scf::IfOp>(op);
  for (Region &region : op->getRegions()) {
    if (region.empty() && stored.empty())
      continue;
    if (region.empty()) {
      OpBuilder builder(op->getContext());
      builder.createBlock(&region);
      scf::YieldOp::create(builder, op->getLoc());
    }
    StateValues inner = values;
    if (isLoop)
      for (StringAttr state : stored)
        inner[state] =
            region.addArgument(values[state].getType(), op->getLoc());
    threadBlock(region.front(), inner);
    Operation &terminator = region.front().back();
    terminator.insertOperands(terminator.getNumOperands(), collect(inner));
  }
  if (stored.empty())
    return;
  SmallVector<Value> before = collect(values);
  Operation *extended = extend(op, isLoop ? ValueRange(before) : ValueRange(),
                               ValueRange(before));
  for (auto [state, after] :
       llvm::zip_equal(stored, extended->getResults().take_back(stored.size())))
    values[state] = after;
}

static void threadBlock(Block &block, StateValues &values) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (auto store = dyn_cast<StoreOp>(op)) {
      values[store.getSymbolAttr().getAttr()] = store.getValue();
      store.erase();
    } else if (isStateLoad(&op)) {
      op.getResult(0).replaceAllUsesWith(
          values[cast<LoadOp>(op).getSymbolAttr().getAttr()]);
      op.erase();
    } else if (op.getNumRegions() != 0) {
      threadRegions(&op, values);
    }
  }
}

void snug::threadState(func::FuncOp function) {
  // The first loads wait in a block of their own, out of the walk's way.
  Block loads;
  auto builder = OpBuilder(function.getContext());
  builder.setInsertionPointToEnd(&loads);
  StateValues initial;
  DenseMap<Attribute, LocationAttr> lastStores;
  auto add = [&](Operation *access, StringAttr state, Type type) {
    if (!initial.contains(state))
      initial[state] = LoadOp::create(builder, access->getLoc(), type,
                                      state.getValue(), /*is_state=*/true);
  };
  function.walk([&](Operation *op) {
    if (isStateLoad(op))
      add(op, cast<LoadOp>(op).getSymbolAttr().getAttr(),
          op->getResult(0).getType());
    if (auto store = dyn_cast<StoreOp>(op)) {
      add(op, store.getSymbolAttr().getAttr(), store.getValue().getType());
      lastStores[store.getSymbolAttr().getAttr()] = store.getLoc();
    }
  });
  if (initial.empty())
    return;

  Block &body = function.front();
  StateValues values = initial;
  threadBlock(body, values);
  body.getOperations().splice(body.begin(), loads.getOperations());
  builder.setInsertionPoint(body.getTerminator());
  for (auto [state, value] : values)
    if (value != initial[state])
      StoreOp::create(builder, lastStores[state], state.getValue(), value);
}
