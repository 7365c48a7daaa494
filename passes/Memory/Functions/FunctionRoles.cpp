//===- FunctionRoles.cpp - Decide who provides each function's arena ------===//
// A function takes its arena from its callers if all of them are known and none
// is itself. One that nothing in the module calls is a root, and has the
// storage that the options ask for. Any other may run twice at once, and uses
// the heap.
//===----------------------------------------------------------------------===//

#include "PlanFunction.h"

#include "mlir/Analysis/CallGraph.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "snug/Analysis/Buffers/Forwarding.h"
#include "snug/Analysis/Entry/EntryPoint.h"
#include "llvm/ADT/SCCIterator.h"

using namespace mlir;
using namespace snug;

bool snug::isHostFunction(Operation *op) {
  return isa_and_present<func::FuncOp>(op) &&
         !op->getParentOfType<gpu::GPUModuleOp>();
}

static bool hasBodyToPlan(Operation *op) {
  return isHostFunction(op) && !cast<func::FuncOp>(op).isExternal();
}

static std::vector<FunctionRole> listCalleesFirst(ModuleOp module) {
  std::vector<FunctionRole> roles;
  const CallGraph graph(module);
  for (auto cycle = llvm::scc_begin(&graph); !cycle.isAtEnd(); ++cycle) {
    for (CallGraphNode *node : *cycle) {
      if (node->isExternal())
        continue;
      Operation *op = node->getCallableRegion()->getParentOp();
      if (!hasBodyToPlan(op))
        continue;
      roles.push_back({cast<func::FuncOp>(op)});
      if (cycle.hasCycle())
        roles.back().whyHeap = {op, "it is recursive"};
    }
  }
  return roles;
}

static DenseMap<Operation *, FunctionRole *>
indexByFunction(MutableArrayRef<FunctionRole> roles) {
  DenseMap<Operation *, FunctionRole *> byFunction;
  for (FunctionRole &role : roles)
    byFunction[role.function] = &role;
  return byFunction;
}

static Operation *getCaller(Operation *call) {
  return call->getParentOfType<FunctionOpInterface>();
}

static void findUses(ModuleOp module, MutableArrayRef<FunctionRole> roles,
                     SymbolTableCollection &symbols) {
  DenseMap<Operation *, FunctionRole *> byFunction = indexByFunction(roles);
  module.walk([&](Operation *op) {
    op->getAttrDictionary().walk<WalkOrder::PreOrder>([&](SymbolRefAttr name) {
      FunctionRole *role =
          byFunction.lookup(symbols.lookupNearestSymbolFrom(op, name));
      auto call = dyn_cast<func::CallOp>(op);
      if (role && call && name == call.getCalleeAttr() &&
          byFunction.contains(getCaller(call)))
        role->calls.push_back(call);
      else if (role && !role->whyHeap)
        role->whyHeap = {op, "it may be reached by an indirect call"};
      return WalkResult::skip();
    });
  });
}

static bool mayRunInParallel(Operation *op) {
  for (op = op->getParentOp(); !isa<func::FuncOp>(op); op = op->getParentOp())
    if (getRegionOrder(op) != RegionOrder::Sequential)
      return true;
  return false;
}

/// A global of its own serves a function only if that never runs twice at once.
static void findConcurrentFunctions(MutableArrayRef<FunctionRole> roles) {
  DenseSet<Operation *> concurrent;
  for (FunctionRole &role : llvm::reverse(roles)) {
    for (func::CallOp call : role.calls)
      if (!role.whyHeap &&
          (mayRunInParallel(call) || concurrent.contains(getCaller(call))))
        role.whyHeap = {call, "it may run several times at once"};
    if (role.whyHeap)
      concurrent.insert(role.function);
  }
}

/// Returns the private function that takes over the body and the calls.
static func::FuncOp moveBodyOut(FunctionRole &role,
                                SymbolTableCollection &symbols) {
  func::FuncOp outer = role.function;
  func::FuncOp inner = outer.cloneWithoutRegions();
  inner.setPrivate();
  inner.setName((outer.getName() + "_body").str());
  inner->removeAttr("llvm.emit_c_interface");
  inner.getBody().takeBody(outer.getBody());
  symbols.getSymbolTable(outer->getParentOp())
      .insert(inner, outer->getIterator());
  for (func::CallOp call : role.calls)
    call.setCallee(inner.getName());

  auto builder = OpBuilder::atBlockBegin(outer.addEntryBlock());
  auto call = func::CallOp::create(builder, outer.getLoc(), inner,
                                   outer.getArguments());
  func::ReturnOp::create(builder, outer.getLoc(), call.getResults());
  role.calls.push_back(call);
  return inner;
}

std::vector<FunctionRole> snug::assignRoles(ModuleOp module,
                                            const ArenaOptions &options) {
  std::vector<FunctionRole> roles;
  if (options.isLocal()) {
    module.walk([&](func::FuncOp function) {
      if (hasBodyToPlan(function))
        roles.push_back({function});
    });
    return roles;
  }
  roles = listCalleesFirst(module);
  SymbolTableCollection symbols;
  findUses(module, roles, symbols);
  bool passesArenas = options.spansModule || options.storage != Storage::Global;
  if (!passesArenas)
    findConcurrentFunctions(roles);

  DenseSet<Operation *> allocating;
  std::vector<FunctionRole> wrappers;
  for (FunctionRole &role : roles) {
    if (role.whyHeap || isEntryPoint(role.function))
      continue;
    // Without callers, a private function's results have nowhere to escape to.
    bool returnsBuffers = role.function.isPrivate() && options.spansModule &&
                          llvm::any_of(role.function.getResultTypes(),
                                       llvm::IsaPred<BaseMemRefType>);
    bool isCalled = passesArenas && (!role.calls.empty() || returnsBuffers);
    role.storage = isCalled ? Storage::Argument : options.storage;
    role.function.walk(
        [&](memref::AllocOp) { allocating.insert(role.function); });
    if (!isCalled || !allocating.contains(role.function))
      continue;
    for (func::CallOp call : role.calls)
      allocating.insert(getCaller(call));
    if (!role.function.isPrivate() && options.storage != Storage::Argument) {
      wrappers.push_back({role.function, options.storage});
      role.function = moveBodyOut(role, symbols);
    }
  }
  llvm::append_range(roles, wrappers);
  return roles;
}

void snug::findPlacedResults(MutableArrayRef<FunctionRole> roles,
                             BufferFlow &flow) {
  DenseMap<Operation *, FunctionRole *> byFunction = indexByFunction(roles);
  SizeBounds bounds;
  for (FunctionRole &role : llvm::reverse(roles)) {
    if (role.storage != Storage::Argument || !role.function.isPrivate())
      continue;
    role.placedResults.resize(role.function.getNumResults());
    for (auto [position, type] :
         llvm::enumerate(role.function.getResultTypes()))
      role.placedResults[position] =
          isa<BaseMemRefType>(type) &&
          llvm::all_of(role.calls, [&](func::CallOp call) {
            return findScope(call, bounds).region &&
                   !findEscape(flow.trace(call.getResult(position)),
                               byFunction.at(getCaller(call))->placedResults);
          });
  }
}
