//===- RefineResults.cpp - The static shapes of one op's results ----------===//
// Only dynamic dimensions change. A static one that disagrees with the operands
// is left for the op's verifier to find.
//===----------------------------------------------------------------------===//

#include "PropagateShapes.h"

#include "DynamicShapes.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "snug/Dialect/Snug.h"

using namespace mlir;
using namespace snug;

static LogicalResult refine(Value result, ArrayRef<int64_t> inferred) {
  auto type = cast<TensorType>(result.getType());
  SmallVector<int64_t> shape(inferred);
  if (type.hasRank()) {
    shape.assign(type.getShape());
    for (auto [size, found] : llvm::zip(shape, inferred))
      if (ShapedType::isDynamic(size))
        size = found;
  }
  for (int64_t size : shape)
    if (size < 0 && ShapedType::isStatic(size))
      return result.getDefiningOp()->emitOpError("would have a size of ")
             << size;
  result.setType(type.clone(shape));
  return success();
}

static LogicalResult refineLike(Value result, Value model) {
  auto type = dyn_cast<RankedTensorType>(model.getType());
  return type && isDynamic(result.getType()) ? refine(result, type.getShape())
                                             : success();
}

/// Moves the constants among `values` into the dynamic places of `sizes`.
static SmallVector<int64_t> absorbConstants(ArrayRef<int64_t> sizes,
                                            MutableOperandRange values) {
  SmallVector<int64_t> folded(sizes);
  SmallVector<Value> rest;
  unsigned next = 0;
  for (int64_t &size : folded) {
    if (ShapedType::isStatic(size))
      continue;
    Value value = values[next++].get();
    size = getConstantIntValue(value).value_or(ShapedType::kDynamic);
    if (ShapedType::isDynamic(size))
      rest.push_back(value);
  }
  values.assign(rest);
  return folded;
}

/// For an op with an operand for each dynamic dimension of its result.
static LogicalResult refineFromOperands(Value result,
                                        MutableOperandRange sizes) {
  ArrayRef<int64_t> shape = cast<TensorType>(result.getType()).getShape();
  return refine(result, absorbConstants(shape, std::move(sizes)));
}

static LogicalResult refineSlice(tensor::ExtractSliceOp op) {
  // Dropped dimensions are static, so the dynamic ones pair up in order.
  ArrayRef<int64_t> before = op.getStaticSizes();
  SmallVector<int64_t> shape(op.getType().getShape());
  op.setStaticSizes(absorbConstants(before, op.getSizesMutable()));
  auto *next = shape.begin();
  for (auto [old, size] : llvm::zip_equal(before, op.getStaticSizes())) {
    if (ShapedType::isStatic(old))
      continue;
    next = std::find(next, shape.end(), ShapedType::kDynamic);
    *next++ = size;
  }
  return refine(op.getResult(), shape);
}

static LogicalResult refineSlice(tensor::InsertSliceOp op) {
  SmallVector<OpFoldResult> sizes = op.getMixedSizes();
  // A size that only run time knows must still be that of the source.
  ArrayRef<int64_t> source = op.getSourceType().getShape();
  if (source.size() == sizes.size())
    for (auto [size, extent] : llvm::zip_equal(sizes, source))
      if (ShapedType::isStatic(extent) && !getConstantIntValue(size))
        size = getAsIndexOpFoldResult(op.getContext(), extent);
  auto [known, unknown] = decomposeMixedValues(sizes);
  op.getSizesMutable().assign(unknown);
  op.setStaticSizes(absorbConstants(known, op.getSizesMutable()));
  return refineLike(op.getResult(), op.getDest());
}

static LogicalResult refinePad(tensor::PadOp op) {
  op.setStaticLow(absorbConstants(op.getStaticLow(), op.getLowMutable()));
  op.setStaticHigh(absorbConstants(op.getStaticHigh(), op.getHighMutable()));
  SmallVector<int64_t> shape(op.getSourceType().getShape());
  for (auto [size, low, high] :
       llvm::zip_equal(shape, op.getStaticLow(), op.getStaticHigh()))
    size = ShapedType::isDynamicShape({size, low, high}) ? ShapedType::kDynamic
                                                         : size + low + high;
  return refine(op.getResult(), shape);
}

static LogicalResult refineCollapse(tensor::CollapseShapeOp op) {
  return refine(op.getResult(), tensor::CollapseShapeOp::inferCollapsedType(
                                    op.getSrcType(), op.getReassociationMaps())
                                    .getShape());
}

static LogicalResult refineExpand(tensor::ExpandShapeOp op) {
  op.setStaticOutputShape(
      absorbConstants(op.getStaticOutputShape(), op.getOutputShapeMutable()));
  return refine(op.getResult(), op.getStaticOutputShape());
}

static LogicalResult refineReshape(tensor::ReshapeOp op) {
  SmallVector<int64_t> shape;
  if (DenseIntElementsAttr sizes;
      matchPattern(op.getShape(), m_Constant(&sizes)))
    for (const APInt &size : sizes)
      shape.push_back(size.getSExtValue());
  else
    return success();
  // torch-mlir passes on the -1 that stands for all remaining elements.
  auto source = cast<TensorType>(op.getSource().getType());
  if (llvm::count(shape, -1) == 1 && source.hasStaticShape())
    if (int64_t rest = -llvm::product_of(shape); rest > 0)
      *llvm::find(shape, -1) = source.getNumElements() / rest;
  return refine(op.getResult(), shape);
}

static LogicalResult refineConcat(tensor::ConcatOp op) {
  SmallVector<int64_t> shape(
      cast<TensorType>(op.getOperand(0).getType()).getShape());
  int64_t &total = shape[op.getDim()];
  for (Value input : op.getInputs().drop_front()) {
    int64_t size = cast<TensorType>(input.getType()).getDimSize(op.getDim());
    total = ShapedType::isDynamicShape({total, size}) ? ShapedType::kDynamic
                                                      : total + size;
  }
  return refine(op.getResult(), shape);
}

/// Each result is shaped like the first operand, but perhaps along the axis.
static LogicalResult refineLines(Operation *op, uint64_t axis) {
  SmallVector<int64_t> shape(
      cast<TensorType>(op->getOperand(0).getType()).getShape());
  if (isa<TopKOp, FftOp>(op))
    shape[axis] = ShapedType::kDynamic;
  return success(llvm::all_of(op->getResults(), [&](Value result) {
    return succeeded(refine(result, shape));
  }));
}

static LogicalResult refineByInterface(InferShapedTypeOpInterface op) {
  SmallVector<ShapedTypeComponents> shapes;
  if (failed(op.inferReturnTypeComponents(
          op.getContext(), op.getLoc(), op->getOperands(),
          op->getDiscardableAttrDictionary(), op->getPropertiesStorage(),
          op->getRegions(), shapes)))
    return op.emitOpError("has no result shape for these operands");
  for (auto [result, shape] : llvm::zip(op->getResults(), shapes))
    if (shape.hasRank() && failed(refine(result, shape.getDims())))
      return failure();
  return success();
}

/// For ops whose results are shaped like destinations or like all operands.
static LogicalResult refineByTraits(Operation *op) {
  auto destinations = dyn_cast<DestinationStyleOpInterface>(op);
  for (OpResult result : op->getResults()) {
    SmallVector<Value> models;
    if (destinations)
      models = {destinations.getTiedOpOperand(result)->get()};
    else if (op->hasTrait<OpTrait::Elementwise>() ||
             isa<tensor::CastOp, tensor::BitcastOp>(op))
      models = op->getOperands();
    for (Value model : models)
      if (failed(refineLike(result, model)))
        return failure();
  }
  return success();
}

LogicalResult snug::refineResults(Operation *op) {
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(op))
    return refineSlice(insert);
  if (llvm::none_of(op->getResultTypes(), isDynamic))
    return success();
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case<tensor::EmptyOp, tensor::SplatOp>([](auto op) {
        return refineFromOperands(op->getResult(0),
                                  op.getDynamicSizesMutable());
      })
      .Case([](tensor::GenerateOp op) {
        return refineFromOperands(op, op.getDynamicExtentsMutable());
      })
      .Case([](tensor::ExtractSliceOp op) { return refineSlice(op); })
      .Case<tensor::PadOp>(refinePad)
      .Case<tensor::CollapseShapeOp>(refineCollapse)
      .Case<tensor::ExpandShapeOp>(refineExpand)
      .Case<tensor::ReshapeOp>(refineReshape)
      .Case<tensor::ConcatOp>(refineConcat)
      .Case<ScanOp, SortOp, TopKOp, FftOp>(
          [](auto op) { return refineLines(op, op.getAxis()); })
      .Case([](ScatterOp op) { return refineLike(op, op.getDestination()); })
      .Case([](RandomOp op) {
        return refineFromOperands(op.getValues(), op.getSizesMutable());
      })
      .Case<InferShapedTypeOpInterface>(refineByInterface)
      .Default(refineByTraits);
}
