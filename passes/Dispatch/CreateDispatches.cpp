//===- CreateDispatches.cpp - Write each group of ops as a dispatch -------===//

#include "Fusion.h"

#include "mlir/Transforms/RegionUtils.h"
#include "snug/Analysis/Graph/Bodies.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Transforms/Rewrites.h"

using namespace mlir;
using namespace snug;

/// Its inputs are the updates, the indices, and what the combiner reads.
static DispatchOp createScatterDispatch(ApplyUpdatesOp op, Schedule schedule,
                                        function_ref<bool(Value)> isInMemory) {
  SetVector<Value> captures, sources;
  getUsedValuesDefinedAbove(op.getCombiner(), captures);
  SmallVector<Subgraph, 0> subgraphs;
  for (Value capture : captures)
    sources.insert_range(subgraphs.emplace_back(capture, isInMemory).inputs);
  SmallVector<Value> inputs = {op.getUpdates(), op.getIndices()};
  llvm::append_range(inputs, sources);
  OpBuilder builder(op);
  auto dispatch = DispatchOp::create(builder, op.getLoc(), schedule, inputs,
                                     op.getDestination());
  attr::accumulates.mark(dispatch);

  Block &body = dispatch.getBody().front();
  IRMapping mapping;
  mapping.map(sources, body.getArguments().drop_front(2));
  builder.setInsertionPointToEnd(&body);
  for (const Subgraph &subgraph : subgraphs)
    mapping.map(subgraph.result, subgraph.clone(builder, mapping));
  Operation *sweep = builder.clone(*op, mapping);
  sweep->setOperands({body.getArgument(0), body.getArgument(1),
                      body.addArgument(op.getType(), op.getLoc())});
  YieldOp::create(builder, op.getLoc(), sweep->getResults());
  return dispatch;
}

static DispatchOp createGroupDispatch(const FusionGroup &group,
                                      function_ref<bool(Value)> isInMemory) {
  if (auto scatter = group.result.getDefiningOp<ApplyUpdatesOp>())
    return createScatterDispatch(scatter, group.schedule, isInMemory);
  Subgraph subgraph(group.result, [&](Value value) {
    return value != group.result && isInMemory(value);
  });
  OpBuilder builder(group.result.getContext());
  builder.setInsertionPointAfterValue(group.result);
  auto dispatch = DispatchOp::create(builder, group.ops.front()->getLoc(),
                                     group.schedule, subgraph.inputs,
                                     createEmptyLike(builder, group.result));
  Block &body = dispatch.getBody().front();
  IRMapping mapping;
  mapping.map(subgraph.inputs, body.getArguments());
  builder.setInsertionPointToEnd(&body);
  YieldOp::create(builder, group.result.getLoc(),
                  subgraph.clone(builder, mapping));
  return dispatch;
}

void snug::createDispatches(ArrayRef<FusionGroup> groups,
                            const DenseSet<Value> &stored) {
  auto isInMemory = [&](Value value) {
    return stored.contains(value) || hasStoredResults(value.getDefiningOp());
  };
  // All bodies are cloned before any use is replaced, which changes slices.
  SmallVector<std::pair<Value, Value>> replacements;
  for (const FusionGroup &group : groups)
    replacements.emplace_back(
        group.result, createGroupDispatch(group, isInMemory).getResult(0));
  for (auto [result, replacement] : replacements)
    result.replaceAllUsesWith(replacement);
}
