//===- SplitReductions.cpp - A long reduction as a chain of short ones ----===//
// Each part runs a range of the terms, and starts from the last one's results.
// The order of the terms is kept, so this holds for any body. The parts are
// fused anew inside the old body, which then takes the dispatch's place.
//===----------------------------------------------------------------------===//

#include "Fusion.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Analysis/Index/Reductions.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Passes/SplitReductions.h"
#include "snug/Schedules/ScheduleRules.h"
#include "snug/Transforms/Rewrites.h"
#include "snug/Transforms/Strips.h"

using namespace mlir;
using namespace snug;

static int64_t countParts(linalg::GenericOp op, int64_t wanted,
                          const Target &target) {
  LoopNest nest(getUsedResult(op));
  int64_t length = nest.countIterations(nest.serial);
  if (length < 2)
    return 1;
  return std::max(
      wanted,
      llvm::divideCeilSigned(
          length,
          getRules(chooseSchedule(op, target)).getMaxReductionLength(target)));
}

static void split(linalg::GenericOp op, int64_t wanted, const Target &target) {
  int64_t count = countParts(op, wanted, target);
  if (count <= 1)
    return;
  LoopNest nest(getUsedResult(op));
  unsigned loop = nest.serial.front();
  int64_t extent = nest.extents[loop];
  int64_t step = llvm::divideCeilSigned(extent, count);
  SmallVector<int64_t> sizes(extent / step, step);
  if (extent % step != 0)
    sizes.push_back(extent % step);

  SmallVector<linalg::GenericOp> parts = splitLoop(op, loop, sizes);
  op.erase();
  for (linalg::GenericOp part : llvm::drop_end(parts))
    attr::partial.mark(part);
  for (linalg::GenericOp part : parts)
    split(part, 1, target);
}

void snug::fuseAnew(DispatchOp dispatch, const Target &target) {
  // Fusion treats work on constants alone as free, so it has to see them.
  Block &body = dispatch.getBody().front();
  auto builder = OpBuilder::atBlockBegin(&body);
  for (auto [input, argument] :
       llvm::zip_equal(dispatch.getInputs(), body.getArguments())) {
    Operation *load = getSliced(input).getDefiningOp();
    if (!isConstantLoad(load))
      continue;
    IRMapping copies;
    builder.clone(*load, copies);
    if (!copies.contains(input))
      builder.clone(*input.getDefiningOp(), copies);
    argument.replaceAllUsesWith(copies.lookup(input));
  }
  formDispatches(body, target);
}

static bool comesFromHost(Value input) {
  Value whole = getSliced(input);
  if (auto argument = dyn_cast<BlockArgument>(whole)) {
    Operation *outer = argument.getOwner()->getParentOp();
    return isControlFlow(outer) &&
           comesFromHost(outer->getOperand(argument.getArgNumber()));
  }
  Operation *op = whole.getDefiningOp();
  return isa_and_present<FetchOp>(op) ||
         (isConstantLoad(op) &&
          attr::streamed.isOn(SymbolTable::lookupNearestSymbolFrom(
              op, cast<LoadOp>(op).getSymbolAttr())));
}

/// As its own strip, a part brings in only the slices that it reads.
static DispatchOp narrowInputs(DispatchOp part) {
  if (!canCutIntoStrips(part) || llvm::none_of(part.getInputs(), comesFromHost))
    return part;
  StripCutter cutter(part);
  Box whole = Box::ofWhole(part.getResult(0));
  FailureOr<SmallVector<DispatchOp>> strips = cutter.replace(
      Strip{whole, cutter.findNeeds(whole)->windows}, rescheduleStrip);
  return succeeded(strips) ? strips->front() : part;
}

SmallVector<ReductionPart> snug::splitReductions(DispatchOp dispatch,
                                                 int64_t minParts,
                                                 const Target &target) {
  Block &body = dispatch.getBody().front();
  SmallVector<linalg::GenericOp> reductions = getReductions(body);
  if (llvm::all_of(reductions, [&](linalg::GenericOp op) {
        return countParts(op, minParts, target) <= 1;
      }))
    return {};
  // A schedule claims only what is within its limits.
  if (minParts == 1 && findClaim(reductions.back(), target))
    return {};
  for (linalg::GenericOp op : reductions)
    split(op, minParts, target);
  fuseAnew(dispatch, target);

  SmallVector<ReductionPart> parts;
  for (auto part : body.getOps<DispatchOp>()) {
    Operation *last = part.getYieldedValues().front().getDefiningOp();
    parts.push_back({part, last && attr::partial.isOn(last)});
  }
  body.walk([](linalg::GenericOp op) { attr::partial.remove(op); });
  inlineBody(dispatch, dispatch.getInputs());
  for (ReductionPart &part : parts)
    part.dispatch = narrowInputs(part.dispatch);
  return parts;
}
