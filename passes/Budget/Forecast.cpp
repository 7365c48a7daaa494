//===- Forecast.cpp - The arena's bytes at each step, foreseen ------------===//

#include "Forecast.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Analysis/Graph/UpdateChain.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Schedules/InPlace.h"

using namespace mlir;
using namespace snug;

namespace {
/// In multiply-adds of a tuned kernel, from the rates of lavapipe and an H100.
struct Prices {
  double movedElement, uploadedByte, dispatch;
};
} // namespace

static Prices getPrices(const Target &target) {
  return target.tiling == Tiling::Cpu ? Prices{8, 2, 3e5}
                                      : Prices{16, 250, 5e7};
}

BudgetModel::BudgetModel(ModuleOp module, unsigned lookahead)
    : module(module), target(getTarget(module)), lookahead(lookahead),
      symbols(module) {}

int64_t BudgetModel::getBytes(Value tensor, int64_t count) const {
  return int64_t(
      llvm::alignTo(count * getElementBytes(getElementTypeOrSelf(tensor)),
                    target.alignmentBytes));
}

int64_t BudgetModel::getBytes(Value tensor) const {
  return getBytes(tensor, countElements(tensor));
}

ConstantOp BudgetModel::findConstant(Value input) const {
  Value whole = getSliced(input);
  if (auto argument = dyn_cast<BlockArgument>(whole)) {
    Operation *control = argument.getOwner()->getParentOp();
    unsigned position = argument.getArgNumber();
    if (!isControlFlow(control) ||
        cast<DestinationStyleOpInterface>(control).isDpsInit(
            &control->getOpOperand(position)))
      return nullptr;
    return findConstant(control->getOperand(position));
  }
  auto load = whole.getDefiningOp<LoadOp>();
  return isConstantLoad(load)
             ? symbols.lookup<ConstantOp>(load.getSymbolAttr().getAttr())
             : nullptr;
}

int64_t BudgetModel::getUploadBytes(Value input, const Box &box) const {
  return getBytes(input, box.countSpanned(getShape(getSliced(input))));
}

int64_t BudgetModel::getStreamedBytes(Value input, const Box &box) const {
  ConstantOp constant = findConstant(input);
  return constant && attr::streamed.isOn(constant) ? getUploadBytes(input, box)
                                                   : 0;
}

int64_t BudgetModel::getStreamedBytes(Operation *op) const {
  int64_t sizeBytes = 0;
  if (auto dispatch = dyn_cast<DispatchOp>(op))
    for (Value input : dispatch.getInputs())
      sizeBytes += getStreamedBytes(input, Box::ofWhole(input));
  return sizeBytes;
}

const std::optional<StripNeeds> &BudgetModel::getNeeds(DispatchOp dispatch,
                                                       const Box &box) {
  auto [entry, isNew] = known[dispatch].needs.try_emplace(box);
  if (isNew)
    entry->second = findStripNeeds(dispatch, box);
  return entry->second;
}

ArrayRef<unsigned> BudgetModel::getOverwritable(DispatchOp dispatch) {
  std::optional<SmallVector<unsigned>> &inputs = known[dispatch].overwritable;
  if (!inputs)
    inputs = findOverwritableInputs(dispatch);
  return *inputs;
}

double BudgetModel::estimateUploadCost(int64_t sizeBytes) const {
  return double(sizeBytes) * getPrices(target).uploadedByte;
}

double BudgetModel::estimateCost(DispatchOp dispatch, const Box &box) {
  const StripNeeds &needs = *getNeeds(dispatch, box);
  int64_t moved = box.countElements(), uploadedBytes = 0;
  for (auto [input, read] : llvm::zip_equal(dispatch.getInputs(), needs.inputs))
    if (read) {
      // A gather touches no more than it computes.
      moved += std::min(read->countElements(), needs.work);
      uploadedBytes += getStreamedBytes(input, *read);
    }
  Prices prices = getPrices(target);
  return double(needs.work) + double(moved) * prices.movedElement +
         estimateUploadCost(uploadedBytes) + prices.dispatch;
}

double BudgetModel::estimateCost() {
  double cost = 0;
  for (Block *body : getBodies(module))
    for (Operation &op : *body)
      if (canCutIntoStrips(&op))
        cost +=
            estimateCost(cast<DispatchOp>(op), Box::ofWhole(op.getResult(0)));
      else if (isa<DispatchOp, UploadOp>(op))
        cost += getPrices(target).dispatch;
  return cost;
}

static DenseMap<Value, Value> findHomes(Block &body) {
  DenseMap<Value, Value> homes;
  for (Operation &op : llvm::reverse(body)) {
    auto insert = dyn_cast<tensor::InsertSliceOp>(op);
    if (!insert)
      continue;
    if (!homes.contains(insert)) {
      Value base = insert;
      while (auto link = base.getDefiningOp<tensor::InsertSliceOp>())
        base = link.getDest();
      if (!base.getDefiningOp<tensor::EmptyOp>())
        continue;
      homes[insert] = insert;
    }
    Value home = homes.at(insert);
    for (Value part : {Value(insert.getDest()), Value(insert.getSource())})
      if (isa_and_present<tensor::InsertSliceOp>(part.getDefiningOp()) ||
          canCutIntoStrips(part.getDefiningOp()))
        homes.try_emplace(part, home);
  }
  return homes;
}

ArenaForecast::ArenaForecast(Block &body, BudgetModel &model,
                             int64_t outerBytes)
    : lookahead(model.lookahead), homes(findHomes(body)) {
  for (const Variable &variable : getVariables(body))
    for (const Update &update : findUpdates(variable, findOverwritableInputs))
      inVariables.insert(update.result);
  bool isEntry = !isControlFlow(body.getParentOp());
  for (Value argument : body.getArguments())
    if (isEntry)
      define(argument, model);
  for (Operation &op : body)
    addOp(op, model);
  for (Buffer &buffer : buffers)
    if (isa<BlockArgument>(buffer.value) && !isDonated(buffer.value))
      buffer.last = SIZE_MAX;

  for (size_t step = 0; step < steps.size(); ++step)
    overwriteInPlace(step, model);
  std::vector<int64_t> changes(steps.size() + 1);
  for (Buffer &buffer : buffers) {
    buffer.last = std::min(buffer.last, steps.size() - 1);
    changes[buffer.first] += buffer.sizeBytes;
    changes[buffer.last + 1] -= buffer.sizeBytes;
  }
  for (auto [op, change] : llvm::zip_first(steps, changes)) {
    outerBytes += change;
    liveBytes.push_back(outerBytes);
    streamedBytes.push_back(model.getStreamedBytes(op));
  }
}

void ArenaForecast::define(Value value, BudgetModel &model) {
  if (inVariables.contains(value))
    return;
  Value home = homes.lookup_or(value, value);
  auto [entry, isNew] = bufferOf.try_emplace(home, buffers.size());
  size_t buffer = entry->second;
  if (isNew)
    buffers.push_back({home, model.getBytes(home), steps.size(), steps.size()});
  bufferOf[value] = buffer;
}

void ArenaForecast::addOp(Operation &op, BudgetModel &model) {
  bool isStep = isa<DispatchOp, UploadOp>(op) || isControlFlow(&op) ||
                op.hasTrait<OpTrait::IsTerminator>();
  auto insert = dyn_cast<tensor::InsertSliceOp>(op);
  if (!isStep && !insert && !isa<ExposeOp, StoreOp>(op)) {
    if (op.getNumOperands() != 0 && op.getNumResults() == 1)
      if (auto viewed = bufferOf.find(op.getOperand(0));
          viewed != bufferOf.end())
        bufferOf[op.getResult(0)] = size_t(viewed->second);
    return;
  }
  for (Value operand : op.getOperands()) {
    auto used = bufferOf.find(operand);
    if (used == bufferOf.end() || (insert && homes.contains(operand)))
      continue;
    size_t &last = buffers[used->second].last;
    last = isa<ExposeOp, StoreOp>(op) ? SIZE_MAX : std::max(last, steps.size());
  }
  for (Value result : op.getResults())
    define(result, model);
  if (isStep) {
    stepOf[&op] = steps.size();
    steps.push_back(&op);
  }
}

void ArenaForecast::overwriteInPlace(size_t step, BudgetModel &model) {
  auto reuse = [&](Value input, Value result) {
    const Buffer *old = find(input), *next = find(result);
    if (!old || !next || old->value != input || next->value != result ||
        old->last != step || next->last == step)
      return false;
    buffers[bufferOf.at(result)].first = step + 1;
    return true;
  };
  Operation *op = steps[step];
  if (isControlFlow(op) || attr::accumulates.isOn(op)) {
    for (auto [output, result] :
         llvm::zip_equal(cast<DestinationStyleOpInterface>(op).getDpsInits(),
                         op->getResults()))
      reuse(output, result);
  } else if (canCutIntoStrips(op)) {
    for (unsigned input : model.getOverwritable(cast<DispatchOp>(op)))
      if (reuse(op->getOperand(input), op->getResult(0)))
        break;
  }
}

const ArenaForecast::Buffer *ArenaForecast::find(Value value) const {
  auto found = bufferOf.find(value);
  return found == bufferOf.end() ? nullptr : &buffers[found->second];
}

static LogicalResult
visitBody(Block &body, BudgetModel &model, int64_t outerBytes,
          function_ref<LogicalResult(Block &, int64_t)> visit) {
  if (failed(visit(body, outerBytes)))
    return failure();
  if (llvm::none_of(body, [](Operation &op) { return isControlFlow(&op); }))
    return success();
  ArenaForecast forecast(body, model, outerBytes);
  for (auto [op, liveBytes] :
       llvm::zip_equal(forecast.steps, forecast.liveBytes))
    if (isControlFlow(op))
      for (Region &region : op->getRegions())
        if (failed(visitBody(region.front(), model, liveBytes, visit)))
          return failure();
  return success();
}

LogicalResult
snug::forEachBody(BudgetModel &model,
                  function_ref<LogicalResult(Block &, int64_t)> visit) {
  for (auto function : model.module.getOps<func::FuncOp>())
    if (function.getBody().hasOneBlock() &&
        failed(visitBody(function.front(), model, 0, visit)))
      return failure();
  return success();
}
