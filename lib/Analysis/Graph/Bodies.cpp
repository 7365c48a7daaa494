//===- Bodies.cpp - The straight-line parts of an entry point -------------===//

#include "snug/Analysis/Graph/Bodies.h"

using namespace mlir;
using namespace snug;

SmallVector<Block *> snug::getBodies(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return {};
  SmallVector<Block *> bodies = {&function.front()};
  for (size_t position = 0; position < bodies.size(); ++position)
    for (Operation &op : *bodies[position])
      if (isControlFlow(&op))
        for (Region &region : op.getRegions())
          bodies.push_back(&region.front());
  return bodies;
}

SmallVector<Block *> snug::getBodies(ModuleOp module) {
  SmallVector<Block *> bodies;
  for (auto function : module.getOps<func::FuncOp>())
    llvm::append_range(bodies, getBodies(function));
  return bodies;
}

SmallVector<Variable> snug::getVariables(Block &body) {
  SmallVector<Variable> variables;
  if (isControlFlow(body.getParentOp())) {
    MutableArrayRef<OpOperand> yielded = body.back().getOpOperands();
    for (auto [old, next] : llvm::zip_equal(
             body.getArguments().take_back(yielded.size()), yielded))
      variables.push_back({old, &next});
    return variables;
  }
  DenseMap<Attribute, Value> loaded;
  for (Operation &op : body) {
    if (isStateLoad(&op))
      loaded.try_emplace(cast<LoadOp>(op).getSymbolAttr(), op.getResult(0));
    else if (auto store = dyn_cast<StoreOp>(op))
      variables.push_back(
          {loaded.lookup(store.getSymbolAttr()), &store.getValueMutable()});
  }
  return variables;
}

bool snug::hasStoredResults(Operation *op) {
  return isCommand(op) || isa<LoadOp, TempOp>(op) || isControlFlow(op);
}

bool snug::deliversOperands(Operation *op) {
  return isa<func::ReturnOp, ExposeOp>(op);
}

bool snug::isDonated(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  auto function =
      argument ? dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp())
               : nullptr;
  Attribute mark =
      function ? function.getArgAttr(argument.getArgNumber(), donateAttrName)
               : nullptr;
  auto flag = dyn_cast_if_present<IntegerAttr>(mark);
  return mark && !(flag && flag.getValue().isZero());
}
