//===- FromConstants.cpp - What is made from constants --------------------===//

#include "snug/Analysis/Graph/FromConstants.h"

#include "snug/Analysis/Graph/Bodies.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "llvm/ADT/SetOperations.h"

using namespace mlir;
using namespace snug;

void snug::addValuesFromConstants(Block &body, DenseSet<Value> &values,
                                  function_ref<bool(Operation *)> stopsAt) {
  for (Operation &op : body) {
    bool stops = hasStoredResults(&op) || (stopsAt && stopsAt(&op));
    if (isConstantLoad(&op) ||
        (!stops && llvm::set_is_subset(getUsedValues(&op), values)))
      values.insert_range(op.getResults());
  }
}

SetVector<Operation *> snug::findInvolvedConstants(ConstantOp constant,
                                                   const SymbolTable &symbols) {
  SetVector<Operation *> involved;
  involved.insert(constant);
  for (size_t next = 0; next < involved.size(); ++next)
    involved[next]->walk([&](LoadOp load) {
      involved.insert(symbols.lookup(load.getSymbol()));
    });
  return involved;
}
