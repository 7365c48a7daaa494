//===- ConvertTMTensor.cpp - torch-mlir's scans, sorts and scatters -------===//
// An op in another form than those below stays, for the check of support to
// report.
//===----------------------------------------------------------------------===//

#include "DynamicShapes.h"
#include "ImportSteps.h"
#include "Scatters.h"

#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/Algorithms.h"
#include "snug/Dialect/TMTensor.h"
#include "snug/Transforms/Rewrites.h"

using namespace mlir;
using namespace snug;

using Replacements = SmallVector<Value>;

/// The only value that `body` yields, if it takes two scalars of each tensor.
static Value matchYielded(Region &body, ValueRange tensors) {
  SmallVector<Type> scalars;
  for (Value tensor : tensors)
    scalars.append(2, getElementTypeOrSelf(tensor));
  if (body.empty() || !llvm::equal(body.getArgumentTypes(), scalars))
    return nullptr;
  auto yield = dyn_cast<tm_tensor::YieldOp>(body.front().back());
  return yield && yield.getNumOperands() == 1 ? yield.getOperand(0) : Value();
}

static bool isCombiner(Region &body, Value tensor) {
  Value yielded = matchYielded(body, tensor);
  return yielded && yielded.getType() == getElementTypeOrSelf(tensor);
}

static void replaceYield(Region &body) {
  Operation *yield = body.front().getTerminator();
  IRRewriter(yield).replaceOpWithNewOp<YieldOp>(yield, yield->getOperands());
}

static Replacements convert(ImplicitLocOpBuilder &builder,
                            tm_tensor::ScanOp op) {
  if (op.getInputs().size() != 1 || op.getOutputs().size() != 2)
    return {};
  Value input = op.getInputs()[0], total = op.getOutputs()[1];
  uint64_t axis = op.getDimension();
  ArrayRef<int64_t> shape = getShape(input);
  if (axis >= shape.size() || op.getResult(0).getType() != input.getType() ||
      !isCombiner(op.getBody(), input))
    return {};
  SmallVector<int64_t> others(shape);
  others.erase(&others[axis]);
  if (total.getType() != cast<ShapedType>(input.getType()).clone(others))
    return {};

  bool isExclusive = !op.getInclusive();
  auto scan = ScanOp::create(builder, input.getType(), axis, /*reverse=*/false,
                             isExclusive, input,
                             isExclusive ? ValueRange(total) : ValueRange());
  scan.getCombiner().takeBody(op.getBody());
  replaceYield(scan.getCombiner());
  // The second result is the last element that the body has computed.
  if (shape[axis] > 1 && countElements(total) != 0)
    total = createReshape(builder, op.getLoc(),
                          createSlice<tensor::ExtractSliceOp>(
                              builder, op.getLoc(),
                              withLength(SmallVector<int64_t>(shape.size()),
                                         axis, shape[axis] - 1),
                              withLength(shape, axis, 1), scan.getResult(0)),
                          others);
  return {scan.getResult(0), total};
}

/// Whether each element of `tensor` is its own position along `axis`.
static bool holdsPositions(Value tensor, uint64_t axis) {
  auto op = tensor.getDefiningOp<linalg::GenericOp>();
  if (!op || op.getNumResults() != 1 ||
      !op.getIndexingMapsArray().back().isIdentity())
    return false;
  auto cast =
      op.getBody()->back().getOperand(0).getDefiningOp<arith::IndexCastOp>();
  auto loop = cast ? cast.getIn().getDefiningOp<linalg::IndexOp>() : nullptr;
  return loop && loop.getDim() == axis;
}

static Value reorder(ImplicitLocOpBuilder &builder, Value tensor, Value order,
                     uint64_t axis) {
  if (tensor.getType() == order.getType() && holdsPositions(tensor, axis))
    return order;
  size_t rank = getShape(tensor).size();
  return createElementwise(
      builder, getShape(tensor), getElementTypeOrSelf(tensor), order,
      {builder.getMultiDimIdentityMap(rank)},
      [&](ImplicitLocOpBuilder &body, ValueRange source) -> Value {
        SmallVector<Value> index;
        for (size_t dim = 0; dim < rank; ++dim)
          index.push_back(linalg::IndexOp::create(body, dim));
        index[axis] =
            arith::IndexCastOp::create(body, body.getIndexType(), source[0]);
        return tensor::ExtractOp::create(body, tensor, index);
      });
}

/// The body must be one comparison of the first operand's two elements.
static Replacements convert(ImplicitLocOpBuilder &builder,
                            tm_tensor::SortOp op) {
  OperandRange tensors = op.getOutputs();
  Value yielded = matchYielded(op.getBody(), tensors);
  Operation *compare = yielded ? yielded.getDefiningOp() : nullptr;
  if (tensors.empty() ||
      !isa_and_present<arith::CmpFOp, arith::CmpIOp>(compare))
    return {};
  Value keys = tensors.front();
  auto pair = op.getBody().getArguments().take_front(2);
  bool isSwapped = llvm::equal(compare->getOperands(), llvm::reverse(pair));
  auto reals = dyn_cast<arith::CmpFOp>(compare);
  StringRef predicate =
      reals ? stringifyEnum(reals.getPredicate())
            : stringifyEnum(cast<arith::CmpIOp>(compare).getPredicate());
  StringRef relation = predicate.drop_front();
  if (!(isSwapped || llvm::equal(compare->getOperands(), pair)) ||
      !llvm::is_contained({"lt", "le", "gt", "ge"}, relation) ||
      op.getDimension() >= getShape(keys).size() ||
      llvm::any_of(tensors, [&](Value other) {
        return getShape(other) != getShape(keys);
      }))
    return {};

  bool isUnsigned = !reals && predicate.starts_with("u");
  // As a signed number, true is -1.
  bool isNegated = !isUnsigned && getElementTypeOrSelf(keys).isInteger(1);
  auto sort = SortOp::create(
      builder, keys.getType(),
      RankedTensorType::get(getShape(keys), builder.getI64Type()),
      op.getDimension(), relation.starts_with("g") ^ isSwapped ^ isNegated,
      isUnsigned, keys);
  Replacements results = {sort.getValues()};
  for (Value tensor : tensors.drop_front())
    results.push_back(
        reorder(builder, tensor, sort.getIndices(), op.getDimension()));
  return results;
}

/// Each update is a slice of the last dimensions.
static Replacements convert(ImplicitLocOpBuilder &builder,
                            tm_tensor::ScatterOp op) {
  if (op.getInputs().size() != 2 || op.getOutputs().size() != 1)
    return {};
  Value updates = op.getInputs()[0], indices = op.getInputs()[1],
        destination = op.getOutputs()[0];
  ArrayRef<int64_t> sizes = getShape(updates), dims = op.getDimensionMap();
  int64_t rank = std::ssize(getShape(destination));
  if (sizes.empty() || std::ssize(sizes) > rank + 1 || dims.empty() ||
      getShape(indices) != ArrayRef<int64_t>{sizes[0], std::ssize(dims)} ||
      !getElementTypeOrSelf(indices).isSignlessIntOrIndex() ||
      getElementTypeOrSelf(updates) != getElementTypeOrSelf(destination) ||
      !isCombiner(op.getBody(), destination) ||
      llvm::any_of(dims, [&](int64_t dim) {
        return dim < 0 || dim >= rank || llvm::count(dims, dim) > 1;
      }))
    return {};
  SmallVector<int64_t> sliceShape(rank + 1 - sizes.size(), 1);
  llvm::append_range(sliceShape, sizes.drop_front());

  Region combiner;
  Block &body = op.getBody().front();
  if (BlockArgument update = body.getArgument(0);
      body.back().getOperand(0) != update) {
    // Here the update comes first.
    update.replaceAllUsesWith(body.addArgument(update.getType(), op.getLoc()));
    body.eraseArgument(0);
    replaceYield(op.getBody());
    combiner.takeBody(op.getBody());
  }
  return {SliceScatter{destination, updates, sliceShape, indices, dims,
                       /*wrapsNegative=*/true}
              .create(builder, combiner)};
}

void snug::convertTMTensor(ModuleOp module) {
  module.walk([](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case<tm_tensor::ScanOp, tm_tensor::SortOp, tm_tensor::ScatterOp>(
            [&](auto typed) {
              if (llvm::any_of(op->getOperandTypes(), isDynamic))
                return;
              ImplicitLocOpBuilder builder(op->getLoc(), op);
              if (Replacements results = convert(builder, typed);
                  !results.empty())
                IRRewriter(op).replaceOp(op, results);
            });
  });
}
