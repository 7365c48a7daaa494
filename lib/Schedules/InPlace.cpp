//===- InPlace.cpp - Which inputs a dispatch may overwrite ----------------===//
// Follows one symbolic element of the result back through the body, as the
// kernel generator will, and compares the positions that it reaches. A position
// that the index arithmetic cannot prove equal counts as different.
//===----------------------------------------------------------------------===//

#include "snug/Schedules/InPlace.h"

#include "mlir/Transforms/RegionUtils.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Index/Reductions.h"
#include "snug/Analysis/Index/RowMap.h"
#include "snug/Dialect/Algorithms.h"
#include "snug/Schedules/ScheduleRules.h"

#include <set>

using namespace mlir;
using namespace snug;

/// Whether a sweep reads each element of `operand` only in the invocation that
/// writes the result's element there.
static bool isReadInPlace(OpOperand &operand) {
  if (auto scan = dyn_cast<ScanRunsOp>(operand.getOwner()))
    return !scan.getTotals() &&
           operand.getOperandNumber() < scan.getInputs().size();
  auto scatter = dyn_cast<ApplyUpdatesOp>(operand.getOwner());
  return scatter && &operand == &scatter.getDestinationMutable();
}

namespace {
class ReadTracer {
public:
  ReadTracer(DispatchOp dispatch, Value result)
      : result(result), rows(getRules(dispatch.getSchedule())
                                 .findSharedRows(dispatch.getBody().front())),
        isUnsafe(dispatch.getBody().getNumArguments()) {
    if (rows) {
      row = pool.addVariable(rows->getRowCount());
      written = rows->getIndex(result, row,
                               pool.addVariable(rows->getColumnCount(result)));
    } else {
      written = addVariables(pool, getShape(result));
    }
    trace(result, written, /*isReducing=*/false);
  }

  bool canOverwrite(BlockArgument input) const {
    return !isUnsafe[input.getArgNumber()] && hasRoomFor(input);
  }

private:
  bool hasRoomFor(Value input) const {
    return getElementTypeOrSelf(input) == getElementTypeOrSelf(result) &&
           countElements(input) == countElements(result);
  }

  void trace(Value value, const Index &index, bool isReducing) {
    if (countElements(value) == 0 ||
        !seen[value].emplace(index, isReducing).second)
      return;
    if (auto input = dyn_cast<BlockArgument>(value))
      return checkRead(input, index, isReducing);
    Operation *op = value.getDefiningOp();
    if (std::optional<Index> source = getViewSourceIndex(op, index))
      return trace(op->getOperand(0), *source, isReducing);

    SetVector<Value> anywhere;
    if (isa<linalg::GenericOp>(op)) {
      traceGeneric(cast<OpResult>(value), index, isReducing);
      getUsedValuesDefinedAbove(op->getRegions(), anywhere);
      for (Value operand : op->getOperands())
        if (!isa<TensorType>(operand.getType()))
          anywhere.insert(operand);
    } else if (auto insert = dyn_cast<tensor::InsertSliceOp>(op)) {
      trace(insert.getDest(), index, isReducing);
      for (OpOperand &operand : op->getOpOperands())
        if (&operand != &insert.getDestMutable())
          anywhere.insert(operand.get());
    } else if (isSweep(op)) {
      getUsedValuesDefinedAbove(op->getRegions(), anywhere);
      for (OpOperand &operand : op->getOpOperands()) {
        if (isReadInPlace(operand))
          trace(operand.get(), index, isReducing);
        else
          anywhere.insert(operand.get());
      }
    } else {
      anywhere = getUsedValues(op);
    }
    for (Value used : anywhere)
      for (Value input : Subgraph(used, [](Value) { return false; }).inputs)
        isUnsafe.set(cast<BlockArgument>(input).getArgNumber());
  }

  void traceGeneric(OpResult value, const Index &index, bool isReducing) {
    LoopNest nest(value);
    bool isRowReduction = rows && !nest.isElementwise();
    // Whatever index it is read at, the kernel computes it for its own row.
    if (isRowReduction && !tracedReductions.insert(value).second)
      return;
    Index loops =
        nest.getLoops(isRowReduction ? rows->getIndex(value, row) : index);
    for (unsigned loop : nest.serial)
      loops[loop] = pool.addVariable(nest.extents[loop]);
    for (OpOperand &operand : nest.op->getOpOperands())
      if (!nest.op.isScalar(&operand))
        trace(operand.get(),
              !nest.isDense && nest.op.isDpsInit(&operand)
                  ? index
                  : applyMap(nest.op.getMatchingIndexingMap(&operand), loops),
              isReducing || isRowReduction);
  }

  void checkRead(BlockArgument input, const Index &index, bool isReducing) {
    if (!hasRoomFor(input))
      return;
    IndexExpr position = linearize(index, getShape(input));
    bool isOwn =
        isReducing
            ? rows->getRow(result, delinearize(position, getShape(result))) ==
                  row
            : position == linearize(written, getShape(result));
    if (!isOwn)
      isUnsafe.set(input.getArgNumber());
  }

  Value result;
  IndexPool pool;
  std::optional<RowMap> rows;
  IndexExpr row;
  Index written;
  llvm::SmallBitVector isUnsafe;
  DenseMap<Value, std::set<std::pair<Index, bool>>> seen;
  DenseSet<Value> tracedReductions;
};
} // namespace

SmallVector<unsigned> snug::findOverwritableInputs(DispatchOp dispatch) {
  if (dispatch.getBody().empty() || dispatch.getNumResults() != 1 ||
      dispatch.accumulates() || countElements(dispatch.getResult(0)) == 0)
    return {};
  ReadTracer tracer(dispatch, dispatch.getYieldedValues().front());
  SmallVector<unsigned> positions;
  for (auto [input, argument] :
       llvm::zip_equal(dispatch.getInputs(), dispatch.getBody().getArguments()))
    if (tracer.canOverwrite(argument) &&
        llvm::count(dispatch.getInputs(), input) == 1)
      positions.push_back(argument.getArgNumber());
  return positions;
}

bool snug::accumulatesSafely(DispatchOp dispatch) {
  if (!dispatch.accumulates())
    return true;
  OperandRange results = dispatch.getYieldedValues();
  ArrayRef<BlockArgument> olds =
      dispatch.getBody().getArguments().take_back(results.size());
  for (auto [result, own] : llvm::zip_equal(results, olds)) {
    Subgraph sources(result, [](Value) { return false; });
    if (!ReadTracer(dispatch, result).canOverwrite(own) ||
        llvm::any_of(sources.inputs, [&](Value input) {
          return input != own && llvm::is_contained(olds, input);
        }))
      return false;
  }
  return true;
}
