//===- Subgraph.cpp - What an op depends on -------------------------------===//

#include "snug/Analysis/Graph/Subgraph.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace snug;

SetVector<Value> snug::getUsedValues(Operation *op) {
  SetVector<Value> used(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  return used;
}

Subgraph::Subgraph(Value result, function_ref<bool(Value)> stopsAt)
    : result(result) {
  // An explicit stack, since chains can be thousands of ops long.
  SmallVector<std::pair<Value, bool>> stack = {{result, false}};
  DenseSet<Value> seen;
  while (!stack.empty()) {
    auto [value, operandsAreDone] = stack.pop_back_val();
    Operation *op = value.getDefiningOp();
    if (operandsAreDone) {
      ops.push_back(op);
      continue;
    }
    if (!seen.insert(value).second)
      continue;
    if (!op || stopsAt(value)) {
      inputs.push_back(value);
      continue;
    }
    seen.insert_range(op->getResults());
    stack.emplace_back(value, true);
    SetVector<Value> used = getUsedValues(op);
    for (Value operand : llvm::reverse(used))
      stack.emplace_back(operand, false);
  }
}

Value Subgraph::clone(OpBuilder &builder, IRMapping mapping) const {
  for (Operation *op : ops)
    builder.clone(*op, mapping);
  return mapping.lookup(result);
}

void snug::eraseDeadOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isOpTriviallyDead(&op))
      op.erase();
}

void snug::eraseDeadOps(ArrayRef<Block *> bodies) {
  for (Block *body : llvm::reverse(bodies))
    eraseDeadOps(*body);
}

llvm::hash_code snug::hashRegion(Region &region) {
  llvm::hash_code hash(0);
  region.walk([&](Operation *op) {
    hash =
        llvm::hash_combine(hash, OperationEquivalence::computeHash(
                                     op, OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::IgnoreLocations));
  });
  return hash;
}

bool snug::areEqual(Region &left, Region &right) {
  return OperationEquivalence::isRegionEquivalentTo(
      &left, &right, OperationEquivalence::IgnoreLocations);
}
