//===- ReuseInPlace.cpp - Let results share the bytes of others -----------===//
// Only proposes destinations: concatenations first, then views, then variables,
// then dying inputs, since each later kind saves less. Bufferization checks
// every proposal, so a wrong one costs a buffer and never a value.
//===----------------------------------------------------------------------===//

#include "Concatenations.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Graph/UpdateChain.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Passes/Dispatch.h"
#include "snug/Schedules/InPlace.h"
#include "snug/Transforms/Rewrites.h"

namespace snug {
#define GEN_PASS_DEF_REUSEINPLACEPASS
#include "snug/Passes/Dispatch.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

/// The last op that needs the bytes of `value`, through any views of it.
static Operation *findLastReader(Value value) {
  Operation *last = nullptr;
  for (Operation *reader : findReaders(value)) {
    if (isa<ExposeOp, StoreOp>(reader))
      return value.getParentBlock()->getTerminator();
    if (!last || last->isBeforeInBlock(reader))
      last = reader;
  }
  return last;
}

/// Where the result starts in the only input, if it is a run of its elements.
static std::optional<int64_t> matchContiguousCopy(DispatchOp dispatch) {
  if (dispatch.getInputs().size() != 1)
    return std::nullopt;
  Value result = dispatch.getYieldedValues().front();
  IndexPool pool;
  Index index = addVariables(pool, getShape(result));
  std::optional<IndexExpr> position = tracePosition(result, index);
  if (!position)
    return std::nullopt;
  IndexExpr start = *position - linearize(index, getShape(result));
  return start.isConstant() ? std::optional(start.getConstant()) : std::nullopt;
}

/// A returned view keeps its whole root until the end, which a small slice of a
/// tensor that dies early is not worth.
static bool isWorthViewing(Value root, Value view) {
  if ((isa<BlockArgument>(root) && !isDonated(root)) ||
      2 * countElements(view) >= countElements(root))
    return true;
  for (Operation *op = findLastReader(root)->getNextNode(); op;
       op = op->getNextNode())
    if (auto later = dyn_cast<DispatchOp>(op);
        later && !later.getBody().empty() && !matchContiguousCopy(later))
      return false;
  return true;
}

static void replaceByView(DispatchOp dispatch) {
  Value result = dispatch.getResult(0);
  std::optional<int64_t> start = matchContiguousCopy(dispatch);
  if (!start)
    return;
  Value root = dispatch.getInputs().front();
  bool isWhole = countElements(result) == countElements(root);
  bool suitsUsers = llvm::all_of(result.getUsers(), [&](Operation *user) {
    if (deliversOperands(user))
      return !root.getDefiningOp<LoadOp>() && isWorthViewing(root, result);
    return isWhole && !isa<DispatchOp>(user) &&
           !isConstantLoad(root.getDefiningOp());
  });
  if (!suitsUsers)
    return;

  OpBuilder builder(dispatch);
  Location location = dispatch.getLoc();
  Value view = root;
  if (!isWhole)
    view = tensor::ExtractSliceOp::create(
        builder, location,
        createReshape(builder, location, root, countElements(root)),
        OpFoldResult(builder.getIndexAttr(*start)),
        OpFoldResult(builder.getIndexAttr(countElements(result))),
        OpFoldResult(builder.getIndexAttr(1)));
  result.replaceAllUsesWith(
      createReshape(builder, location, view, getShape(result)));
  dispatch.erase();
}

/// Whether `value` has a dense buffer to itself, which the function may write.
static bool ownsBuffer(Value value) {
  if (auto writer = value.getDefiningOp<DestinationStyleOpInterface>())
    return isa<tensor::InsertSliceOp>(writer) ||
           !writer.getTiedOpOperand(cast<OpResult>(value))
                ->get()
                .getDefiningOp<tensor::ExtractSliceOp>();
  return isDonated(value);
}

static bool hasOwnDestination(DispatchOp dispatch) {
  return dispatch.getOutputs().front().getDefiningOp<tensor::EmptyOp>();
}

static void setDestination(DispatchOp dispatch, Value destination) {
  OpBuilder builder(dispatch);
  dispatch.getOutputsMutable().assign(
      createReshape(builder, dispatch.getLoc(), destination,
                    getShape(dispatch.getResult(0))));
}

static Value getOldValue(const Variable &variable) {
  if (variable.old)
    return variable.old;
  auto store = cast<StoreOp>(variable.next->getOwner());
  auto builder = OpBuilder::atBlockBegin(store->getBlock());
  return LoadOp::create(builder, store.getLoc(), store.getValue().getType(),
                        store.getSymbol(), /*is_state=*/true);
}

/// Other updates, such as an insertion, have the old value as their
/// destination.
static DispatchOp matchRedirectable(Operation *op) {
  auto dispatch = dyn_cast<DispatchOp>(op);
  return dispatch && !dispatch.accumulates() ? dispatch : nullptr;
}

/// All of the chain or none, since a broken one still ends in a copy.
static void updateInPlace(const Variable &variable) {
  SmallVector<Update> updates = findUpdates(variable, findOverwritableInputs);
  Value replaced = variable.old;
  for (const Update &update : updates) {
    Operation *op = update.result.getOwner();
    Operation *last = replaced ? findLastReader(replaced) : nullptr;
    DispatchOp dispatch = matchRedirectable(op);
    if ((last && op->isBeforeInBlock(last)) ||
        (dispatch && !hasOwnDestination(dispatch)))
      return;
    replaced = update.result;
  }
  for (const Update &update : updates) {
    DispatchOp dispatch = matchRedirectable(update.result.getOwner());
    if (!dispatch)
      continue;
    setDestination(dispatch, update.overwritten ? update.overwritten->get()
                                                : getOldValue(variable));
    if (update.overwritten)
      dispatch.setOverwrites(update.overwritten->getOperandNumber());
  }
}

static void overwriteDyingInput(DispatchOp dispatch) {
  if (!hasOwnDestination(dispatch))
    return;
  for (unsigned position : findOverwritableInputs(dispatch)) {
    Value input = dispatch.getInputs()[position];
    bool isAlsoViewed = llvm::any_of(dispatch.getInputs(), [&](Value other) {
      auto slice = other.getDefiningOp<tensor::ExtractSliceOp>();
      return slice && slice.getSource() == input;
    });
    if (!ownsBuffer(input) || isAlsoViewed || findLastReader(input) != dispatch)
      continue;
    setDestination(dispatch, input);
    dispatch.setOverwrites(position);
    return;
  }
}

static SmallVector<DispatchOp> getCandidates(Block &block) {
  return llvm::filter_to_vector(block.getOps<DispatchOp>(), [](DispatchOp op) {
    return !op.getBody().empty() && op.getNumResults() == 1 &&
           !op.accumulates() && countElements(op.getResult(0)) > 0;
  });
}

namespace {
struct ReuseInPlacePass : snug::impl::ReuseInPlacePassBase<ReuseInPlacePass> {
  void runOnOperation() override {
    inlineScratchScopes(getOperation());
    SmallVector<Block *> bodies = getBodies(getOperation());
    for (Block *body : llvm::reverse(bodies)) {
      writeIntoConcatenations(*body);
      llvm::for_each(getCandidates(*body), replaceByView);
      llvm::for_each(getVariables(*body), updateInPlace);
      llvm::for_each(getCandidates(*body), overwriteDyingInput);
      eraseDeadOps(*body);
    }
  }
};
} // namespace
