//===- UpdateChain.cpp - The ops that update a variable in place ----------===//

#include "snug/Analysis/Graph/UpdateChain.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace snug;

SmallVector<Operation *> snug::findReaders(Value value) {
  SmallVector<Operation *> readers;
  for (Operation *user : value.getUsers()) {
    Operation *reader = value.getParentBlock()->findAncestorOpInBlock(*user);
    if (reader == user && isReshapeOrSlice(user))
      llvm::append_range(readers, findReaders(user->getResult(0)));
    else
      readers.push_back(reader);
  }
  return readers;
}

/// The operands whose buffer `result` could take.
static SmallVector<OpOperand *>
getOverwritable(OpResult result, InPlaceRule findOverwritableInputs) {
  Operation *op = result.getOwner();
  if (auto dispatch = dyn_cast<DispatchOp>(op);
      dispatch && !dispatch.accumulates())
    return llvm::map_to_vector(
        findOverwritableInputs(dispatch),
        [&](unsigned input) { return &op->getOpOperand(input); });
  if (isa<DispatchOp, tensor::InsertSliceOp>(op) || isControlFlow(op))
    return {cast<DestinationStyleOpInterface>(op).getTiedOpOperand(result)};
  return {};
}

/// Whether `value` is needed until the body ends.
static bool lasts(Value value) {
  return llvm::any_of(findReaders(value), [](Operation *reader) {
    return deliversOperands(reader) || isa<StoreOp, YieldOp>(reader);
  });
}

/// The shortest chain of overwrites from `old` to `last`, if there is one.
static SmallVector<Update> findOverwrites(Value old, Value last,
                                          InPlaceRule rule) {
  DenseMap<Value, Update> overwrittenBy;
  SmallVector<Value> pending = {last};
  for (size_t next = 0; next < pending.size() && !overwrittenBy.contains(old);
       ++next) {
    auto result = dyn_cast<OpResult>(pending[next]);
    if (!result)
      continue;
    for (OpOperand *operand : getOverwritable(result, rule)) {
      Value source = skipReshapes(operand->get());
      if (!lasts(source) &&
          overwrittenBy.try_emplace(source, Update{result, operand}).second)
        pending.push_back(source);
    }
  }
  SmallVector<Update> updates;
  for (Value value = old; overwrittenBy.contains(value);
       value = updates.back().result)
    updates.push_back(overwrittenBy.at(value));
  return updates;
}

SmallVector<Update> snug::findUpdates(const Variable &variable,
                                      InPlaceRule rule) {
  Value last = skipReshapes(variable.next->get());
  if (variable.old) {
    SmallVector<Update> updates = findOverwrites(variable.old, last, rule);
    if (!updates.empty() || lasts(variable.old))
      return updates;
  }
  auto dispatch = last.getDefiningOp<DispatchOp>();
  if (!dispatch || dispatch.getNumResults() != 1 || dispatch.accumulates() ||
      (variable.old && llvm::is_contained(findReaders(variable.old), dispatch)))
    return {};
  return {{dispatch->getOpResult(0), nullptr}};
}
