//===- LimitDispatches.cpp - Skip the work past run-time sizes ------------===//
// Import has made the program right at any size, but as slow as at its bounds.
// Since this pass comes after all that fuses, cuts and orders, none of that
// knows of sizes. It costs no memory: the tensors that hold sizes live to the
// end.
//===----------------------------------------------------------------------===//

#include "snug/Analysis/Graph/Bodies.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Analysis/Index/Needs.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/SizeAttributes.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Passes/Dispatch.h"
#include "snug/Transforms/Scalar/ArithValue.h"

namespace snug {
#define GEN_PASS_DEF_LIMITDISPATCHESPASS
#include "snug/Passes/Dispatch.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

namespace {
/// Where the device finds each item of a function's `snug.sizes`.
class SizeHolders {
public:
  explicit SizeHolders(func::FuncOp function) {
    for (BlockArgument argument : function.getArguments())
      add(argument, function.getArgAttrDict(argument.getArgNumber()));
    for (OpOperand &result : function.front().back().getOpOperands())
      add(result.get(), function.getResultAttrDict(result.getOperandNumber()));
  }

  /// Of a result or an exposed value with these `snug.dims`.
  Need getNeed(Value tensor, DenseI32ArrayAttr dims) const {
    Need need(getShape(tensor).size());
    for (auto [limits, item] : llvm::zip(need, dims.asArrayRef()))
      if (auto found = places.find(item); found != places.end())
        limits = {found->second};
    return need;
  }

  bool contains(Value tensor) const { return holders.contains(tensor); }
  ArrayRef<Value> getAll() const { return holders.getArrayRef(); }

private:
  void add(Value holder, DictionaryAttr attributes) {
    DenseI32ArrayAttr held = getHeldSizes(attributes);
    if (!held || !isa<TensorType>(holder.getType()) ||
        getShape(holder) != ArrayRef(held.size()))
      return;
    holders.insert(holder);
    for (auto [position, item] : llvm::enumerate(held.asArrayRef()))
      if (item >= 0)
        places[item] = {holder, int64_t(position)};
  }

  SetVector<Value> holders;
  DenseMap<int64_t, Limit> places;
};
} // namespace

/// The earlier a size from data is known, the more dispatches it can limit.
static void moveUp(Value holder) {
  auto op = holder.getDefiningOp<DispatchOp>();
  Operation *empty = op ? op.getOutputs().front().getDefiningOp() : nullptr;
  if (!isa_and_present<tensor::EmptyOp>(empty))
    return;
  Operation *last = nullptr;
  for (Value input : op.getInputs()) {
    Operation *source = input.getDefiningOp();
    if (source && (!last || last->isBeforeInBlock(source)))
      last = source;
  }
  if (last)
    op->moveAfter(last);
  else
    op->moveBefore(&op->getBlock()->front());
  if (op->isBeforeInBlock(empty))
    empty->moveBefore(op);
}

static Value createEnd(ImplicitLocOpBuilder &builder, Value holder,
                       const Limit &limit, int64_t extent) {
  SmallVector<Value> index;
  if (!getShape(holder).empty())
    index.push_back(arith::ConstantIndexOp::create(builder, limit.position));
  ArithValue end =
      ArithValue(builder, tensor::ExtractOp::create(builder, holder, index))
          .to<arith::IndexCastOp>(builder.getIndexType());
  // Any larger size needs all of the extent, and might overflow.
  if (limit.scale != 1 || limit.offset > 0)
    end = end.apply<arith::MinSIOp>(std::max<int64_t>(
        llvm::divideCeilSigned(extent * limit.divisor - limit.offset,
                               limit.scale),
        0));
  if (limit.scale != 1)
    end = end * limit.scale;
  if (limit.offset != 0)
    end = end + limit.offset;
  return limit.divisor == 1 ? end : end / limit.divisor;
}

static void limitDispatch(DispatchOp op, const Need &need,
                          const SizeHolders &holders, const Target &target) {
  Block &body = op.getBody().front();
  if (!body.getOps<LimitOp>().empty())
    return;
  // Any other tensor might have been overwritten, or would live longer.
  auto isAtHand = [&](const Limit &limit) {
    Operation *source = limit.holder.getDefiningOp();
    bool lasts = holders.contains(limit.holder) ||
                 (!source && !isa<func::FuncOp>(op->getParentOp()) &&
                  !cast<DestinationStyleOpInterface>(op->getParentOp())
                       .isDpsInit(&op->getParentOp()->getOpOperand(
                           cast<BlockArgument>(limit.holder).getArgNumber())));
    return lasts && (!source || source->isBeforeInBlock(op));
  };
  auto builder = ImplicitLocOpBuilder::atBlockBegin(op.getLoc(), &body);
  for (auto [dim, limits, extent] :
       llvm::enumerate(need, getShape(op.getResult(0)))) {
    SetVector<Value> inputs(op.getInputs().begin(), op.getInputs().end());
    size_t oldCount = inputs.size();
    for (const Limit &limit : limits)
      inputs.insert(limit.holder);
    if (limits.empty() || !llvm::all_of(limits, isAtHand) ||
        llvm::any_of(limits,
                     [&](const Limit &limit) {
                       return extent * limit.divisor > INT32_MAX / 2;
                     }) ||
        (inputs.size() > oldCount &&
         op.getNumOperands() + inputs.size() - oldCount > target.maxBindings))
      continue;
    for (Value holder : llvm::drop_begin(inputs, oldCount)) {
      body.insertArgument(op.getInputs().size(), holder.getType(),
                          holder.getLoc());
      op.getInputsMutable().append(holder);
    }
    Value end;
    for (const Limit &limit : limits) {
      Value holder = body.getArgument(llvm::find(op.getInputs(), limit.holder) -
                                      op.getInputs().begin());
      Value own = createEnd(builder, holder, limit, extent);
      end = end ? arith::MaxSIOp::create(builder, end, own) : own;
    }
    LimitOp::create(builder, dim, end);
  }
}

static void limitBody(func::FuncOp function, Block &body,
                      const SizeHolders &holders) {
  Target target = getTarget(function);
  Needs needs;
  auto addDelivered = [&](Value tensor, Attribute dims) {
    if (dims && isa<TensorType>(tensor.getType()))
      needs.add(tensor, holders.getNeed(tensor, cast<DenseI32ArrayAttr>(dims)));
    else
      needs.addWhole(tensor);
  };
  for (Operation &op : llvm::reverse(body)) {
    if (isa<func::ReturnOp>(op))
      for (auto [position, result] : llvm::enumerate(op.getOperands()))
        addDelivered(result, function.getResultAttr(position, attr::dims.name));
    else if (auto expose = dyn_cast<ExposeOp>(op))
      addDelivered(expose.getValue(), attr::dims.get(expose));
    else
      needs.addOperands(&op);
    if (auto dispatch = dyn_cast<DispatchOp>(op);
        dispatch && !dispatch.getBody().empty() && op.getNumResults() == 1 &&
        dispatch.getOutputs().size() == 1)
      limitDispatch(dispatch, needs.get(op.getResult(0)), holders, target);
  }
}

namespace {
struct LimitDispatchesPass
    : snug::impl::LimitDispatchesPassBase<LimitDispatchesPass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (!attr::sizes.isOn(function) || getBodies(function).empty())
        continue;
      SizeHolders holders(function);
      for (Value holder : llvm::reverse(holders.getAll()))
        moveUp(holder);
      for (Block *body : getBodies(function))
        limitBody(function, *body, holders);
    }
  }
};
} // namespace
