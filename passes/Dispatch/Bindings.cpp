//===- Bindings.cpp - Keep a dispatch within what a target binds ----------===//
// A binding covers the bytes from the first element that a dispatch touches in
// a buffer to the last. A tensor past the limit thus stays in one piece, and
// only the work on it is cut.
//===----------------------------------------------------------------------===//

#include "Bindings.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Schedules/ScheduleRules.h"
#include "snug/Transforms/Rewrites.h"
#include "snug/Transforms/Strips.h"

using namespace mlir;
using namespace snug;

//===----------------------------------------------------------------------===//
// The number of bindings
//===----------------------------------------------------------------------===//

static void pack(DispatchOp dispatch, ArrayRef<BlockArgument> arguments) {
  OpBuilder builder(dispatch);
  Location location = dispatch.getLoc();
  SmallVector<Value> pieces;
  for (BlockArgument argument : arguments)
    pieces.push_back(createReshape(
        builder, location, dispatch.getInputs()[argument.getArgNumber()],
        countElements(argument)));
  auto concat = tensor::ConcatOp::create(builder, location, /*dim=*/0, pieces);
  Value packed = concat.decomposeOperation(builder)->front();
  concat.erase();
  dispatch.getInputsMutable().append(packed);

  Block &body = dispatch.getBody().front();
  Value whole = body.addArgument(packed.getType(), location);
  builder.setInsertionPointToStart(&body);
  int64_t start = 0;
  for (BlockArgument argument : arguments) {
    Value piece = createSlice<tensor::ExtractSliceOp>(
        builder, location, start, countElements(argument), whole);
    start += countElements(argument);
    argument.replaceAllUsesWith(
        createReshape(builder, location, piece, getShape(argument)));
    dispatch.getInputsMutable().erase(argument.getArgNumber());
    body.eraseArgument(argument.getArgNumber());
  }
}

void snug::packInputs(DispatchOp dispatch, const Target &target) {
  int64_t excess = int64_t(dispatch.getNumOperands()) - target.maxBindings;
  SmallVector<BlockArgument> smallestFirst(dispatch.getBody().getArguments());
  llvm::stable_sort(smallestFirst, [](Value a, Value b) {
    return countElements(a) < countElements(b);
  });
  llvm::MapVector<Type, SmallVector<BlockArgument>> packs;
  for (BlockArgument argument : smallestFirst) {
    if (excess <= 0)
      break;
    SmallVector<BlockArgument> &others = packs[getElementTypeOrSelf(argument)];
    excess -= !others.empty();
    others.push_back(argument);
  }
  for (const auto &[type, arguments] : packs)
    if (arguments.size() > 1)
      pack(dispatch, arguments);
}

//===----------------------------------------------------------------------===//
// The size of a binding
//===----------------------------------------------------------------------===//

/// The tensor whose buffer `operand` will lie in, with that tensor's strides.
static Value getHome(Value operand, bool isResult) {
  if (!isResult)
    return getSliced(operand);
  for (Operation *user : operand.getUsers())
    if (auto insert = dyn_cast<tensor::InsertSliceOp>(user);
        insert && insert.getDroppedDims().none())
      return getHome(insert, isResult);
  return operand;
}

int64_t snug::getExcessBytes(Value home, const Box &box, const Target &target) {
  auto type = cast<ShapedType>(home.getType());
  if (getSizeBytes(type).value_or(~uint64_t(0)) <= target.maxBindingBytes)
    return 0;
  // The binding starts at the alignment below, and ends on a whole vector.
  uint64_t sizeBytes = llvm::SaturatingMultiplyAdd<uint64_t>(
      box.countSpanned(type.getShape()), getElementBytes(type.getElementType()),
      target.alignmentBytes + 16);
  return int64_t(std::min<uint64_t>(
      sizeBytes - std::min(sizeBytes, target.maxBindingBytes), 1ULL << 56));
}

Value snug::findOversizedOperand(DispatchOp dispatch, const Target &target) {
  SmallVector<Value> operands(dispatch.getInputs());
  operands.push_back(dispatch.getResult(0));
  auto getExcess = [&](Value operand) {
    return getExcessBytes(getHome(operand, operand == operands.back()),
                          Box::ofWhole(operand), target);
  };
  Value worst = *llvm::max_element(
      operands, [&](Value a, Value b) { return getExcess(a) < getExcess(b); });
  return getExcess(worst) > 0 ? worst : Value();
}

namespace {
struct Partition {
  /// Over all operands; the most possible if `box` cannot be cut.
  int64_t getExcess(const Box &box) {
    std::optional<StripNeeds> needs = findStripNeeds(dispatch, box);
    if (!needs)
      return INT64_MAX;
    int64_t excess =
        getExcessBytes(getHome(dispatch.getResult(0), true), box, target);
    for (auto [input, read] :
         llvm::zip_equal(dispatch.getInputs(), needs->inputs))
      if (read)
        excess += getExcessBytes(getSliced(input), *read, target);
    return excess;
  }

  /// Cuts the outermost dimension that helps, into as few parts as help most.
  bool add(const Box &box) {
    int64_t least = getExcess(box);
    if (least == 0) {
      boxes.push_back(box);
      return boxes.size() <= maxBindingStrips;
    }
    std::optional<std::pair<unsigned, int64_t>> best;
    for (auto [dim, extent] : llvm::enumerate(box.sizes)) {
      for (int64_t size : listStripSizes(extent, maxBindingStrips)) {
        Box first = box;
        first.sizes[dim] = size;
        if (int64_t excess = getExcess(first); excess < least) {
          least = excess;
          best = {dim, size};
        }
      }
      if (best)
        break;
    }
    return best && llvm::all_of(box.cut(best->first, best->second),
                                [&](const Box &part) { return add(part); });
  }

  DispatchOp dispatch;
  const Target &target;
  size_t maxBindingStrips;
  SmallVector<Box> boxes;
};
} // namespace

LogicalResult snug::cutToFitBindings(DispatchOp dispatch,
                                     size_t maxBindingStrips,
                                     const Target &target) {
  Partition partition{dispatch, target, maxBindingStrips};
  if (!partition.add(Box::ofWhole(dispatch.getResult(0))))
    return failure();
  return replaceByStrips(dispatch, partition.boxes, rescheduleStrip);
}
