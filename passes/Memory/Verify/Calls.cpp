//===- Calls.cpp - What a call does to its caller's buffers ---------------===//

#include "FlowGraph.h"
#include "mlir/Analysis/CallGraph.h"
#include "llvm/ADT/SCCIterator.h"

using namespace mlir;
using namespace snug::verify;

/// The pairs of an argument and a result, given those known of callees.
static SetVector<std::pair<unsigned, unsigned>>
traceArguments(func::FuncOp function, const FlowGraph &graph) {
  MoveTargets targets(graph);
  SetVector<std::pair<unsigned, unsigned>> pairs;
  for (BlockArgument argument : function.getArguments()) {
    if (!graph.names.contains(argument))
      continue;
    SetVector<Name> reached = targets.follow(graph.names.lookup(argument));
    for (auto exit : function.getOps<func::ReturnOp>())
      for (OpOperand &result : exit->getOpOperands())
        if (reached.contains(graph.names.lookup(result.get())))
          pairs.insert({argument.getArgNumber(), result.getOperandNumber()});
  }
  return pairs;
}

ReturnedArguments
snug::verify::findReturnedArguments(ModuleOp module,
                                    SymbolTableCollection &symbols) {
  ReturnedArguments returned;
  Plan noPlan;
  auto grow = [&](CallGraphNode *node) {
    auto function =
        node->isExternal()
            ? nullptr
            : dyn_cast<func::FuncOp>(node->getCallableRegion()->getParentOp());
    if (!function ||
        llvm::none_of(function.getResultTypes(), llvm::IsaPred<BaseMemRefType>))
      return false;
    FlowGraph graph = buildFlowGraph(function, noPlan, returned, symbols);
    return returned[function].set_union(traceArguments(function, graph));
  };
  // Callees first. Recursion makes this a fixed point.
  const CallGraph calls(module);
  for (auto cycle = llvm::scc_begin(&calls); !cycle.isAtEnd(); ++cycle)
    while (llvm::count_if(*cycle, grow) != 0 && cycle.hasCycle())
      continue;
  return returned;
}

static LogicalResult checkNotParallel(func::CallOp call, const Buffer &buffer) {
  for (Operation *op = call; !isa<func::FuncOp>(op); op = op->getParentOp()) {
    if (!isParallel(op))
      continue;
    InFlightDiagnostic diagnostic = emitError(call.getLoc());
    diagnostic << "parallel calls share a global arena";
    diagnostic.attachNote(buffer.view.getLoc()) << "each uses this buffer";
    return diagnostic;
  }
  return success();
}

using Callers = DenseMap<Operation *, SmallVector<func::CallOp>>;

static LogicalResult tellCallers(Operation *function, Operation *global,
                                 const Callers &callers, Plans &plans) {
  const Plan &own = plans.find(function)->second;
  SmallVector<const Buffer *> used;
  for (const Buffer &buffer : own.buffers)
    if (buffer.arena == own.globals.lookup(global))
      used.push_back(&buffer);
  SetVector<Operation *> reached;
  reached.insert(function);
  for (unsigned i = 0; i < reached.size() && !used.empty(); ++i) {
    for (func::CallOp call : callers.lookup(reached[i])) {
      if (failed(checkNotParallel(call, *used.front())))
        return failure();
      auto caller = call->getParentOfType<func::FuncOp>();
      reached.insert(caller);
      auto plan = plans.find(caller);
      Value arena =
          plan == plans.end() ? Value() : plan->second.globals.lookup(global);
      if (!arena)
        continue;
      for (const Buffer *buffer : used)
        plan->second.calleeBuffers[call].push_back(
            {buffer->view, arena, buffer->bytes});
    }
  }
  return success();
}

LogicalResult snug::verify::findCalleeBuffers(ModuleOp module, Plans &plans,
                                              SymbolTableCollection &symbols) {
  Callers callers;
  module.walk([&](func::CallOp call) {
    if (call->getParentOfType<func::FuncOp>())
      callers[symbols.lookupNearestSymbolFrom(call, call.getCalleeAttr())]
          .push_back(call);
  });
  for (auto &[function, plan] : plans)
    for (Operation *global : plan.globals.keys())
      if (failed(tellCallers(function, global, callers, plans)))
        return failure();
  return success();
}
