//===- SplitScatters.cpp - A scatter as a chain of smaller ones -----------===//
// Each part applies some of the updates to some of the destination, in place.
// An index outside that part writes nothing there, so even the axis can be cut.
// The slices stand outside the dispatches, so that equal parts share a kernel.
//===----------------------------------------------------------------------===//

#include "Bindings.h"

#include "snug/Analysis/Index/Reductions.h"
#include "snug/Dialect/Algorithms.h"
#include "snug/Schedules/ScheduleRules.h"
#include "snug/Transforms/Rewrites.h"

using namespace mlir;
using namespace snug;

namespace {
/// A box of the updates, of the indices and of the destination.
using ScatterPart = std::array<Box, 3>;

struct ScatterSplitter {
  /// Lists the parts in an order that keeps that of each element's updates.
  bool add(const ScatterPart &part) {
    unsigned axis = op.getAxis();
    int64_t count = part[1].sizes[axis];
    // Only whole batches are sure to suit the unrolling of a longer walk.
    int64_t most =
        op.isSorted() || count % maxSerialIterations != 0
            ? maxSerialIterations
            : getRules(dispatch.getSchedule()).getMaxReductionLength(target);
    if (count > most && !(op.isSorted() && op.getCombiner().empty()))
      return cut(part, 1, axis,
                 count % most == 0 ? count / most / 2 * most
                                   : count - count % most);
    for (auto [operand, box] : llvm::enumerate(part)) {
      if (getExcessBytes(operands[operand], box, target) == 0)
        continue;
      const int64_t *size =
          llvm::find_if(box.sizes, [](int64_t extent) { return extent > 1; });
      unsigned dim = size - box.sizes.begin();
      return dim < part[0].sizes.size() &&
             !(op.isSorted() && dim == axis && operand != 2) &&
             cut(part, operand, dim, *size / 2);
    }
    parts.push_back(part);
    return true;
  }

  /// Cuts `dim` of one operand after `size`, and of those that go with it.
  bool cut(const ScatterPart &part, size_t operand, unsigned dim,
           int64_t size) {
    ScatterPart first = part, second = part;
    for (size_t other = 0; other < part.size(); ++other) {
      bool follows =
          dim == op.getAxis()
              ? other == operand || (other + operand == 1 && !op.isSorted())
              : part[other].sizes[dim] > 1;
      if (!follows)
        continue;
      first[other].sizes[dim] = size;
      second[other].offsets[dim] += size;
      second[other].sizes[dim] -= size;
    }
    return add(first) && add(second);
  }

  Value apply(OpBuilder &builder, const ScatterPart &part, Value whole) {
    auto copy = cast<DispatchOp>(builder.clone(*dispatch));
    auto sweep = cast<ApplyUpdatesOp>(findSweep(copy));
    for (auto [argument, tensor, box] :
         llvm::zip_equal(sweep->getOperands(),
                         std::array{operands[0], operands[1], whole}, part)) {
      OpBuilder before(copy);
      Value piece = createPart(before, tensor, Box::ofWhole(tensor), box);
      copy->setOperand(cast<BlockArgument>(argument).getArgNumber(), piece);
      Value(argument).setType(piece.getType());
    }
    sweep.setOffset(op.getOffset() + part[2].offsets[op.getAxis()]);
    sweep.getResult().setType(sweep.getDestination().getType());
    copy.getResult(0).setType(sweep.getType());
    if (sweep.getType() == whole.getType())
      return copy.getResult(0);
    return createSlice<tensor::InsertSliceOp>(builder, op.getLoc(),
                                              part[2].offsets, part[2].sizes,
                                              copy.getResult(0), whole);
  }

  DispatchOp dispatch;
  ApplyUpdatesOp op;
  const Target &target;
  std::array<Value, 3> operands;
  SmallVector<ScatterPart, 1> parts;
};
} // namespace

void snug::splitScatter(DispatchOp dispatch, const Target &target) {
  auto op = dyn_cast_if_present<ApplyUpdatesOp>(findSweep(dispatch));
  if (!op || dispatch.getNumResults() != 1)
    return;
  ScatterSplitter splitter{dispatch, op, target};
  ScatterPart whole;
  for (auto [number, operand] : llvm::enumerate(op->getOperands())) {
    auto argument = dyn_cast<BlockArgument>(operand);
    if (!argument || !argument.hasOneUse())
      return;
    splitter.operands[number] = dispatch->getOperand(argument.getArgNumber());
    whole[number] = Box::ofWhole(operand);
  }
  // Outlining reports a binding that is still too large.
  if (!splitter.add(whole) || splitter.parts.size() == 1)
    return;
  OpBuilder builder(dispatch);
  Value result = splitter.operands[2];
  for (const ScatterPart &part : splitter.parts)
    result = splitter.apply(builder, part, result);
  IRRewriter(builder).replaceOp(dispatch, result);
}
