//===- StepGraph.cpp - The steps and tensors of each body -----------------===//

#include "StepGraph.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Analysis/Graph/UpdateChain.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Schedules/InPlace.h"

using namespace mlir;
using namespace snug;
using namespace snug::budget;

/// What a loop without a count is taken to run, and the most that counts.
constexpr uint64_t guessedTripCount = 16, maxRunCount = 1024;

/// The insertions into an empty tensor that end with `last`, first to last.
static SmallVector<tensor::InsertSliceOp> matchAssembly(Operation &last) {
  SmallVector<tensor::InsertSliceOp> links;
  Operation *op = &last;
  while (auto insert = dyn_cast_if_present<tensor::InsertSliceOp>(op)) {
    if (op->getNumOperands() != 2 || !insert.hasUnitStride() ||
        insert.getDroppedDims().any() || countElements(insert) == 0 ||
        (op != &last && !op->hasOneUse()))
      return {};
    links.push_back(insert);
    op = insert.getDest().getDefiningOp();
  }
  std::ranges::reverse(links);
  return isa_and_present<tensor::EmptyOp>(op)
             ? links
             : SmallVector<tensor::InsertSliceOp>();
}

namespace {
class GraphBuilder {
public:
  GraphBuilder(const ModuleGraph &module, StepGraph &graph)
      : module(module), graph(graph) {}

  void build() {
    Block &body = *graph.body;
    for (const Variable &variable : getVariables(body))
      for (const Update &update : findUpdates(variable, findOverwritableInputs))
        inVariables.insert(update.result);
    for (Operation &op : llvm::reverse(body))
      if (auto links = inAssemblies.contains(&op)
                           ? decltype(matchAssembly(op))()
                           : matchAssembly(op);
          !links.empty()) {
        inAssemblies.insert_range(links);
        assemblies[&op] = links;
      }
    for (Value argument : body.getArguments()) {
      Datum &datum = graph.data[find(argument)];
      datum.takesArena = graph.outerGraph == absent;
      datum.isVariable = !datum.takesArena && datum.constant == absent;
      datum.lasts = !isDonated(argument);
    }
    for (Operation &op : body)
      add(op);
  }

private:
  int find(Value value) {
    auto [known, isNew] = numbers.try_emplace(value, graph.data.size());
    if (!isNew)
      return known->second;
    Datum datum{value, Box::ofWhole(value)};
    datum.elementBytes = int64_t(getElementBytes(getElementTypeOrSelf(value)));
    datum.alignmentBytes = module.target.alignmentBytes;
    datum.sizeBytes = datum.getBytes(datum.whole.countElements());
    datum.constant = module.findConstant(value);
    datum.isVariable =
        inVariables.contains(value) || isStateLoad(value.getDefiningOp());
    datum.isPinned = true;
    graph.data.push_back(datum);
    return known->second;
  }

  void add(Operation &op) {
    if (auto assembly = assemblies.find(&op); assembly != assemblies.end()) {
      SmallVector<Value> pieces;
      SmallVector<Box, 0> places;
      for (tensor::InsertSliceOp link : assembly->second) {
        pieces.push_back(link.getSource());
        places.push_back({llvm::to_vector<4>(link.getStaticOffsets()),
                          llvm::to_vector<4>(link.getStaticSizes())});
      }
      addStep(Step::Assembly, op, pieces).places = places;
    } else if (canCutIntoStrips(&op)) {
      addStep(Step::Dispatch, op, cast<DispatchOp>(op).getInputs());
    } else if (!inAssemblies.contains(&op) &&
               !isa<LoadOp, tensor::EmptyOp>(op) &&
               !(isReshapeOrSlice(&op) &&
                 module.findConstant(op.getResult(0)) != absent)) {
      addStep(Step::Fixed, op, op.getOperands());
    }
  }

  Step &addStep(Step::Kind kind, Operation &op, ValueRange inputs) {
    auto number = int(graph.steps.size());
    Step &step = graph.steps.emplace_back(kind, &op);
    for (Value input : inputs) {
      Datum &datum = graph.data[step.inputs.emplace_back(find(input))];
      if (!llvm::is_contained(datum.readers, number))
        datum.readers.push_back(number);
      datum.isPinned |= kind == Step::Fixed;
      datum.lasts |= isa<ExposeOp, StoreOp>(op);
    }
    for (Value result : op.getResults()) {
      Datum &datum = graph.data[step.results.emplace_back(find(result))];
      datum.producer = number;
      if (isReshapeOrSlice(&op)) {
        datum.viewed = step.inputs.front();
        datum.isVariable = graph.data[datum.viewed].isVariable;
      }
      datum.takesArena = !datum.isVariable && datum.viewed == absent;
      datum.isPinned = kind == Step::Fixed || datum.isVariable;
    }
    return step;
  }

  const ModuleGraph &module;
  StepGraph &graph;
  DenseMap<Value, int> numbers;
  DenseSet<Value> inVariables;
  DenseSet<Operation *> inAssemblies;
  DenseMap<Operation *, SmallVector<tensor::InsertSliceOp>> assemblies;
};
} // namespace

ModuleGraph::ModuleGraph(OwningOpRef<ModuleOp> owned)
    : module(std::move(owned)), target(getTarget(*module)),
      constants(module->getOps<ConstantOp>()) {
  for (auto [number, constant] : llvm::enumerate(constants))
    constantNumbers[constant.getSymNameAttr()] = int(number);
  for (auto function : module->getOps<func::FuncOp>())
    if (function.getBody().hasOneBlock())
      bodies.emplace_back().body = &function.front();
  for (size_t outer = 0; outer < bodies.size(); ++outer) {
    GraphBuilder(*this, bodies[outer]).build();
    for (auto [number, step] : llvm::enumerate(bodies[outer].steps)) {
      if (!isControlFlow(step.op))
        continue;
      auto loop = dyn_cast<LoopOp>(step.op);
      uint64_t trips = loop ? loop.getCount().value_or(guessedTripCount) : 1;
      auto runCount = int64_t(std::min(
          bodies[outer].runCount * std::min(trips, maxRunCount), maxRunCount));
      for (Region &region : step.op->getRegions())
        bodies.push_back({&region.front(), int(outer), int(number), runCount});
    }
  }
}

int ModuleGraph::findConstant(Value tensor) const {
  while (isReshapeOrSlice(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  if (auto argument = dyn_cast<BlockArgument>(tensor)) {
    Operation *control = argument.getOwner()->getParentOp();
    unsigned position = argument.getArgNumber();
    if (!isControlFlow(control) ||
        cast<DestinationStyleOpInterface>(control).isDpsInit(
            &control->getOpOperand(position)))
      return absent;
    return findConstant(control->getOperand(position));
  }
  auto load = tensor.getDefiningOp<LoadOp>();
  return isConstantLoad(load)
             ? constantNumbers.at(load.getSymbolAttr().getAttr())
             : absent;
}
