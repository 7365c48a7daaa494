//===- LongLines.cpp - Lines that span more than a binding ----------------===//
// A sweep is cut only between lines. So before it is expanded, an op whose one
// line would pass the binding limit becomes ops with shorter or denser lines.
//===----------------------------------------------------------------------===//

#include "Expansions.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace snug;

/// The most that a sort or a transform holds for each element of its line: a
/// complex f64, at the 2.5 times of the length that a chirp may take.
constexpr int64_t maxSweptBytes = 40;

/// How many elements of a line, at `elementBytes` each, surely fit a binding.
static int64_t countFitting(Value tensor, unsigned axis, int64_t elementBytes,
                            const Target &target) {
  int64_t stride = llvm::product_of(getShape(tensor).drop_front(axis + 1));
  int64_t roomBytes =
      int64_t(target.maxBindingBytes) - target.alignmentBytes - 16;
  return std::max<int64_t>(roomBytes / elementBytes / stride, 1);
}

/// Each piece starts from the last total of the one before.
static void scanInPieces(ScanOp op, const Target &target) {
  unsigned axis = op.getAxis();
  uint64_t elementBytes = 0;
  for (Value input : op.getInputs())
    elementBytes =
        std::max(elementBytes, getElementBytes(getElementTypeOrSelf(input)));
  ArrayRef<int64_t> shape = getShape(op.getResult(0));
  int64_t most = countFitting(op.getResult(0), axis, elementBytes, target);
  if (shape[axis] <= most)
    return;
  SmallVector<int64_t> others(shape);
  others.erase(&others[axis]);

  ImplicitLocOpBuilder builder(op.getLoc(), op);
  auto slice = [&](Value tensor, int64_t start, int64_t length) {
    return createSlice<tensor::ExtractSliceOp>(
        builder, op.getLoc(),
        withLength(SmallVector<int64_t>(shape.size()), axis, start),
        withLength(shape, axis, length), tensor);
  };
  Tensors initial = op.getInitial();
  SmallVector<Tensors> pieces(op.getNumResults());
  for (int64_t done = 0; done < shape[axis]; done += most) {
    int64_t length = std::min(most, shape[axis] - done);
    Tensors inputs;
    for (Value input : op.getInputs())
      inputs.push_back(slice(
          input, op.getReverse() ? shape[axis] - done - length : done, length));
    auto scan = [&](bool isExclusive) {
      auto piece =
          ScanOp::create(builder, ValueRange(inputs).getTypes(), axis,
                         op.getReverse(), isExclusive, inputs, initial);
      IRMapping mapping;
      op.getCombiner().cloneInto(&piece.getCombiner(), mapping);
      return piece.getResults();
    };
    ResultRange totals = scan(false);
    for (auto [list, piece] :
         llvm::zip_equal(pieces, op.getExclusive() ? scan(true) : totals))
      list.insert(op.getReverse() ? list.begin() : list.end(), piece);
    initial.clear();
    for (Value total : totals)
      initial.push_back(createReshape(
          builder, op.getLoc(),
          slice(total, op.getReverse() ? 0 : length - 1, 1), others));
  }
  for (auto [result, list] : llvm::zip_equal(op.getResults(), pieces))
    result.replaceAllUsesWith(tensor::ConcatOp::create(builder, axis, list));
  op.erase();
}

static Value exchangeWithLast(ImplicitLocOpBuilder &builder, Value tensor,
                              unsigned axis) {
  auto order = llvm::to_vector(llvm::seq<int64_t>(getShape(tensor).size()));
  std::swap(order[axis], order.back());
  return createElementwise(
      builder, applyPermutation(getShape(tensor), order),
      getElementTypeOrSelf(tensor), tensor,
      {AffineMap::getPermutationMap(order, builder.getContext())},
      [](ImplicitLocOpBuilder &, ValueRange values) { return values[0]; });
}

template <typename Op>
static void makeAxisLast(Op op, const Target &target) {
  unsigned axis = op.getAxis();
  Value first = op->getOperand(0);
  ArrayRef<int64_t> shape = getShape(first);
  if (llvm::product_of(shape.drop_front(axis + 1)) == 1 ||
      std::max(shape[axis], getShape(op->getResult(0))[axis]) <=
          countFitting(first, axis, maxSweptBytes, target))
    return;
  auto exchangeSizes = [&](Value tensor) {
    SmallVector<int64_t> sizes(getShape(tensor));
    std::swap(sizes[axis], sizes.back());
    return RankedTensorType::get(sizes, getElementTypeOrSelf(tensor));
  };
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  for (OpOperand &operand : op->getOpOperands()) {
    // A dispatch already, since fusion would put it into the sweep's loads.
    auto copy = DispatchOp::create(
        builder, Schedule::Elementwise, operand.get(),
        Value(tensor::EmptyOp::create(builder, exchangeSizes(operand.get()),
                                      ValueRange())));
    Block &body = copy.getBody().front();
    auto inner = ImplicitLocOpBuilder::atBlockEnd(op.getLoc(), &body);
    YieldOp::create(inner, exchangeWithLast(inner, body.getArgument(0), axis));
    operand.set(copy.getResult(0));
  }
  op.setAxis(shape.size() - 1);
  builder.setInsertionPointAfter(op);
  for (Value result : op->getResults()) {
    result.setType(exchangeSizes(result));
    Value restored = exchangeWithLast(builder, result, axis);
    result.replaceAllUsesExcept(restored, restored.getDefiningOp());
  }
}

void snug::shortenLines(Operation *op, const Target &target) {
  TypeSwitch<Operation *>(op)
      .Case([&](ScanOp scan) { scanInPieces(scan, target); })
      .Case<SortOp, TopKOp, FftOp>(
          [&](auto typed) { makeAxisLast(typed, target); });
}
