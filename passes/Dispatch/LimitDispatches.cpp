//===- LimitDispatches.cpp - Skip the work past run-time sizes ------------===//
// Import has made the program right at any size, but as slow as at its bounds.
// Since this pass comes after all that fuses, cuts and orders, none of that
// knows of sizes. It costs no memory: the tensors that hold sizes live to the
// end.
//===----------------------------------------------------------------------===//

#include "StripOffsets.h"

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

  /// Of a result or an exposed value with these `snug.dims`, or none.
  Need getNeed(Value tensor, DenseI32ArrayAttr dims) const {
    Need need(getShape(tensor).size());
    if (!dims)
      return need;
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

/// Adds to `offsets` the constants that would differ in another strip.
static Value createEnd(ImplicitLocOpBuilder &builder, Value holder,
                       const Limit &limit, int64_t extent,
                       SmallVector<Value> &offsets) {
  SmallVector<Value> index;
  if (!getShape(holder).empty())
    index.push_back(arith::ConstantIndexOp::create(builder, limit.position));
  ArithValue end =
      ArithValue(builder, tensor::ExtractOp::create(builder, holder, index))
          .to<arith::IndexCastOp>(builder.getIndexType());
  auto createOffset = [&](int64_t number) {
    ArithValue offset = end.like(number);
    if (limit.offset != 0)
      offsets.push_back(offset);
    return offset;
  };
  // Any larger size needs all of the extent, and might overflow.
  if (limit.scale != 1 || limit.offset > 0)
    end = end.apply<arith::MinSIOp>(createOffset(std::max<int64_t>(
        llvm::divideCeilSigned(extent * limit.divisor - limit.offset,
                               limit.scale),
        0)));
  if (limit.scale != 1)
    end = end * limit.scale;
  if (limit.offset != 0)
    end = end + createOffset(limit.offset);
  return limit.divisor == 1 ? end : end / limit.divisor;
}

namespace {
class Limiter {
public:
  Limiter(func::FuncOp function, SymbolTable &symbols)
      : function(function), symbols(symbols), holders(function),
        target(getTarget(function)) {}

  void run() {
    for (Value holder : llvm::reverse(holders.getAll()))
      moveUp(holder);
    for (auto expose : llvm::to_vector(function.getOps<ExposeOp>()))
      waitForSizes(expose);
    for (Block *body : getBodies(function))
      limitBody(*body);
  }

private:
  /// A call that stops there must know the value's shape.
  void waitForSizes(ExposeOp op) const {
    for (const Limits &limits :
         holders.getNeed(op.getValue(), attr::dims.get(op)))
      for (const Limit &limit : limits)
        if (Operation *source = limit.holder.getDefiningOp();
            source && op->isBeforeInBlock(source))
          op->moveAfter(source);
  }

  /// Any other tensor might have been overwritten, or would live longer.
  bool isAtHand(Value holder, Operation *reader) const {
    if (Operation *source = holder.getDefiningOp())
      return holders.contains(holder) && source->isBeforeInBlock(reader);
    auto control = dyn_cast<DestinationStyleOpInterface>(reader->getParentOp());
    return control ? !control.isDpsInit(&control->getOpOperand(
                         cast<BlockArgument>(holder).getArgNumber()))
                   : holders.contains(holder);
  }

  bool canLimit(DispatchOp op, const Limits &limits, int64_t extent) const {
    SetVector<Value> added;
    for (const Limit &limit : limits) {
      if (!isAtHand(limit.holder, op) || extent * limit.divisor > INT32_MAX / 2)
        return false;
      if (!llvm::is_contained(op.getInputs(), limit.holder))
        added.insert(limit.holder);
    }
    return !limits.empty() &&
           (added.empty() ||
            op.getNumOperands() + added.size() <= target.maxBindings);
  }

  void limitDispatch(DispatchOp op, const Need &need) {
    Block &body = op.getBody().front();
    auto builder = ImplicitLocOpBuilder::atBlockBegin(op.getLoc(), &body);
    SmallVector<Value> offsets;
    for (auto [dim, limits, extent] :
         llvm::enumerate(need, getShape(op.getResult(0)))) {
      if (!canLimit(op, limits, extent))
        continue;
      Value end;
      for (const Limit &limit : limits) {
        auto input = llvm::find(op.getInputs(), limit.holder);
        Value holder = input == op.getInputs().end()
                           ? appendInput(op, limit.holder)
                           : body.getArgument(input - op.getInputs().begin());
        Value own = createEnd(builder, holder, limit, extent, offsets);
        end = end ? arith::MaxSIOp::create(builder, end, own) : own;
      }
      LimitOp::create(builder, dim, end);
    }
    if (attr::budget.isOn(function->getParentOp()) &&
        op->getParentOp() == function &&
        op.getNumOperands() < target.maxBindings)
      moveOffsetsOut(op, offsets, symbols);
  }

  void limitBody(Block &body) {
    Needs needs;
    auto addDelivered = [&](Value tensor, Attribute dims) {
      if (isa<TensorType>(tensor.getType()))
        needs.add(
            tensor,
            holders.getNeed(tensor, cast_if_present<DenseI32ArrayAttr>(dims)));
    };
    for (Operation *op :
         llvm::to_vector(llvm::make_pointer_range(llvm::reverse(body)))) {
      if (isa<func::ReturnOp>(op))
        for (auto [position, result] : llvm::enumerate(op->getOperands()))
          addDelivered(result,
                       function.getResultAttr(position, attr::dims.name));
      else if (auto expose = dyn_cast<ExposeOp>(op))
        addDelivered(expose.getValue(), attr::dims.get(expose));
      else
        needs.addOperands(op);
      if (auto dispatch = dyn_cast<DispatchOp>(op);
          dispatch && !dispatch.getBody().empty() && op->getNumResults() == 1 &&
          dispatch.getOutputs().size() == 1 &&
          dispatch.getBody().getOps<LimitOp>().empty())
        limitDispatch(dispatch, needs.get(op->getResult(0)));
    }
  }

  func::FuncOp function;
  SymbolTable &symbols;
  SizeHolders holders;
  Target target;
};

struct LimitDispatchesPass
    : snug::impl::LimitDispatchesPassBase<LimitDispatchesPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (attr::sizes.isOn(function) && function.getBody().hasOneBlock())
        Limiter(function, symbols).run();
  }
};
} // namespace
