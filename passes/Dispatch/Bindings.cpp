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

/// The sizes of the tiles of a box.
using Grid = SmallVector<int64_t, 4>;

static int64_t countTiles(const Box &box, const Grid &sizes) {
  int64_t count = 1;
  for (auto [extent, size] : llvm::zip_equal(box.sizes, sizes))
    count *= llvm::divideCeilSigned(extent, size);
  return count;
}

namespace {
/// Looks for the coarsest grid on a result whose tiles fit.
class Tiler {
public:
  Tiler(DispatchOp dispatch, const Target &target, size_t maxCount)
      : dispatch(dispatch), cutter(dispatch), target(target),
        maxCount(int64_t(maxCount)) {}

  LogicalResult run() {
    return success(add(Box::ofWhole(dispatch.getResult(0))) &&
                   succeeded(cutter.replace(tiles, rescheduleStrip)));
  }

private:
  /// How often the span of `box` must still be halved.
  double getExcess(Value home, const Box &box) const {
    return std::log2(1 + double(getExcessBytes(home, box, target)) /
                             double(target.maxBindingBytes));
  }

  /// Reads of one input that lie far apart take a binding each.
  SmallVector<StripRead> chooseWindows(const StripNeeds &needs) const {
    SmallVector<StripRead> windows;
    for (const StripRead &read : needs.reads) {
      Value home = getSliced(dispatch->getOperand(read.input));
      StripRead *near = llvm::find_if(windows, [&](StripRead window) {
        if (window.input != read.input)
          return false;
        double apart =
            std::max(getExcess(home, window.box), getExcess(home, read.box));
        window.box.include(read.box);
        return getExcess(home, window.box) <= apart;
      });
      if (near == windows.end())
        windows.push_back(read);
      else
        near->box.include(read.box);
    }
    std::ranges::stable_sort(windows, {}, &StripRead::input);
    return windows.size() < target.maxBindings ? windows : needs.windows;
  }

  /// Over all operands; infinite if `tile` cannot be cut. Sets its windows.
  double measure(Strip &tile) {
    std::optional<StripNeeds> needs = cutter.findNeeds(tile.box);
    if (!needs)
      return INFINITY;
    tile.windows = chooseWindows(*needs);
    double excess = getExcess(getHome(dispatch.getResult(0), true), tile.box);
    for (const auto &[input, box] : tile.windows)
      excess += getExcess(getSliced(dispatch->getOperand(input)), box);
    return excess;
  }

  /// Of the tile in the middle, which has all its halos.
  double measureGrid(const Box &box, ArrayRef<int64_t> sizes) {
    Strip tile{box};
    for (auto [dim, size] : llvm::enumerate(sizes))
      tile.box = tile.box.withRange(
          dim, box.offsets[dim] + (box.sizes[dim] / size - 1) / 2 * size, size);
    return measure(tile);
  }

  /// Takes the cut that gains most for its tiles, until nothing is too large.
  std::optional<Grid> chooseGrid(const Box &box) {
    Grid sizes = box.sizes;
    for (double excess = measureGrid(box, sizes); excess > 0;) {
      struct {
        double gain = 0, excess = 0;
        Grid sizes;
      } best;
      auto offer = [&](const Grid &finer) {
        double growth =
            double(countTiles(box, finer)) / double(countTiles(box, sizes));
        if (growth <= 1)
          return;
        double left = measureGrid(box, finer);
        if (double gain = (excess - left) / std::log2(growth); gain > best.gain)
          best = {gain, left, finer};
      };
      for (auto [dim, extent] : llvm::enumerate(box.sizes)) {
        Grid finer = sizes;
        for (int64_t size : listStripSizes(extent, maxCount)) {
          finer[dim] = size;
          offer(finer);
        }
      }
      // A tensor that is read along two dimensions needs both of them cut.
      for (size_t dim = 0, rank = best.gain == 0 ? sizes.size() : 0; dim < rank;
           ++dim) {
        for (size_t other = 0; other < dim; ++other) {
          Grid finer = sizes;
          for (size_t halved : {dim, other})
            finer[halved] = llvm::divideCeilSigned(finer[halved], 2);
          offer(finer);
        }
      }
      if (best.gain == 0 ||
          countTiles(box, best.sizes) + std::ssize(tiles) > maxCount)
        return std::nullopt;
      sizes = best.sizes;
      excess = best.excess;
    }
    return sizes;
  }

  /// A tile that needs more than the one in the middle is cut again.
  bool add(const Box &box) {
    if (Strip tile{box}; measure(tile) == 0) {
      tiles.push_back(tile);
      return std::ssize(tiles) <= maxCount;
    }
    std::optional<Grid> sizes = chooseGrid(box);
    if (!sizes)
      return false;
    std::vector<Box> parts = {box};
    for (auto [dim, size] : llvm::enumerate(*sizes))
      for (const Box &part : std::exchange(parts, {}))
        llvm::append_range(parts, part.cut(dim, size));
    return llvm::all_of(parts, [&](const Box &part) { return add(part); });
  }

  DispatchOp dispatch;
  StripCutter cutter;
  const Target &target;
  int64_t maxCount;
  SmallVector<Strip> tiles;
};
} // namespace

LogicalResult snug::cutToFitBindings(DispatchOp dispatch,
                                     size_t maxBindingStrips,
                                     const Target &target) {
  return Tiler(dispatch, target, maxBindingStrips).run();
}
