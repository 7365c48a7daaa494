//===- ElementReader.cpp - Compute any element of a fused body ------------===//

#include "ElementReader.h"

#include "mlir/IR/Matchers.h"
#include "snug/Analysis/Graph/Subgraph.h"

using namespace mlir;
using namespace snug;

Value ElementReader::read(Value tensor, const Index &index) {
  if (Value element = provided.lookup(tensor))
    return element;
  if (countElements(tensor) == 0)
    return builder.getZero(getElementTypeOrSelf(tensor));
  if (Value element = known[tensor][index];
      element && builder.isVisible(element))
    return element;
  auto argument = dyn_cast<BlockArgument>(tensor);
  Value element = argument ? buffers.load(argument.getArgNumber(), index)
                           : compute(cast<OpResult>(tensor), index);
  return known[tensor][index] = element;
}

Value ElementReader::compute(OpResult tensor, const Index &index) {
  Operation *op = tensor.getOwner();
  if (std::optional<Index> source = getViewSourceIndex(op, index))
    return read(op->getOperand(0), *source);
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](linalg::GenericOp) { return readGeneric(tensor, index); })
      .Case([&](tensor::PadOp pad) { return readPad(pad, index); })
      .Case([&](tensor::ConcatOp concat) { return readConcat(concat, index); })
      .Case(
          [&](tensor::ExtractSliceOp slice) { return readSlice(slice, index); })
      .Case([&](tensor::InsertSliceOp insert) {
        return readInsertion(insert, index);
      })
      .Case([&](tensor::SplatOp splat) { return getScalar(splat.getInput()); })
      .Case([&](tensor::EmptyOp) {
        return builder.getZero(getElementTypeOrSelf(tensor));
      })
      .Case([&](arith::ConstantOp constant) {
        return builder.getConstant(
            cast<TypedAttr>(cast<SplatElementsAttr>(constant.getValue())
                                .getSplatValue<Attribute>()));
      })
      .Case([&](tensor::FromElementsOp list) {
        IndexExpr position = linearize(index, getShape(tensor));
        Value element;
        for (auto [number, scalar] : llvm::enumerate(list.getElements()))
          element = element ? builder.select(builder.isLess(position, number),
                                             element, getScalar(scalar))
                            : getScalar(scalar);
        return element;
      })
      .DefaultUnreachable("snug-lower-to-spirv checks the body's ops");
}

//===----------------------------------------------------------------------===//
// linalg.generic
//===----------------------------------------------------------------------===//

Value ElementReader::evaluate(linalg::GenericOp op, Value value,
                              const Index &loops) {
  Frame frame{op, loops};
  return getScalar(value, frame);
}

Value ElementReader::readInitial(linalg::GenericOp op, unsigned output,
                                 const Index &loops) {
  return evaluate(op, op.getRegionOutputArgs()[output], loops);
}

Value ElementReader::readGeneric(OpResult result, const Index &index) {
  LoopNest nest(result);
  Index loops = nest.getLoops(index);
  if (nest.isElementwise())
    return evaluate(nest.op,
                    nest.op.getBody()->getTerminator()->getOperand(
                        result.getResultNumber()),
                    loops);
  // Outputs that are reduced together have one map, and so one index.
  Values running;
  for (Value init : nest.op.getOutputs())
    running.push_back(read(init, index));
  return runIterations(nest, index, loops, nest.serial,
                       running)[result.getResultNumber()];
}

Values ElementReader::runIterations(const LoopNest &nest, const Index &index,
                                    Index loops, ArrayRef<unsigned> serial,
                                    Values running) {
  if (!serial.empty()) {
    int64_t extent = nest.extents[serial.front()];
    bool unrolls =
        extent > 0 && nest.countIterations(serial) <= maxUnrolledIterations;
    return builder.loop(extent, unrolls ? extent : 1, running,
                        [&](const IndexExpr &value, const Values &state) {
                          loops[serial.front()] = value;
                          return runIterations(nest, index, loops,
                                               serial.drop_front(), state);
                        });
  }

  Value writesElement = builder.getConstant(builder.getBoolAttr(true));
  if (!nest.isDense)
    for (auto [written, wanted] :
         llvm::zip_equal(applyMap(nest.outputMap, loops), index))
      writesElement =
          builder.both(writesElement, builder.isWithin(written - wanted, 1));

  Frame frame{nest.op, loops};
  frame.values.map(frame.op.getRegionOutputArgs(), running);
  for (auto [yielded, value] : llvm::zip_equal(
           frame.op.getBody()->getTerminator()->getOperands(), running))
    value = builder.select(writesElement, getScalar(yielded, frame), value);
  return running;
}

//===----------------------------------------------------------------------===//
// Ops that place tensors
//===----------------------------------------------------------------------===//

/// `piece` at `index` where that lies in it and `isInside` holds. The load is
/// made in any case, at the nearest element, since a branch would cost more.
Value ElementReader::readPiece(Value piece, Index index, Value isInside,
                               Value otherwise) {
  for (auto [coordinate, extent] : llvm::zip_equal(index, getShape(piece))) {
    isInside = builder.both(isInside, builder.isWithin(coordinate, extent));
    coordinate = coordinate.max(0).min(extent - 1);
  }
  if (countElements(piece) == 0 || matchPattern(isInside, m_Zero()))
    return otherwise;
  return builder.selectOften(isInside, read(piece, index), otherwise);
}

Value ElementReader::readPad(tensor::PadOp op, const Index &index) {
  Block &body = op.getRegion().front();
  Frame frame;
  Index inner;
  for (auto [argument, coordinate, low, extent] : llvm::zip_equal(
           body.getArguments(), index, op.getMixedLowPad(), getShape(op))) {
    frame.values.map(argument, builder.emit(coordinate));
    std::optional<int64_t> width = getConstantIntValue(low);
    inner.push_back(
        coordinate -
        (width ? *width : getIndex(cast<Value>(low), extent, frame)));
  }
  Value padding = getScalar(body.getTerminator()->getOperand(0), frame);
  return readPiece(op.getSource(), inner,
                   builder.getConstant(builder.getBoolAttr(true)), padding);
}

Value ElementReader::readConcat(tensor::ConcatOp op, const Index &index) {
  Value element = builder.getZero(getElementTypeOrSelf(op));
  Index inner = index;
  for (Value piece : op.getInputs()) {
    element = readPiece(
        piece, inner, builder.getConstant(builder.getBoolAttr(true)), element);
    inner[op.getDim()] = inner[op.getDim()] - getShape(piece)[op.getDim()];
  }
  return element;
}

Index ElementReader::getOffsets(OffsetSizeAndStrideOpInterface op,
                                Value whole) {
  Index offsets;
  Frame frame;
  for (auto [offset, size, stride, extent] :
       llvm::zip_equal(op.getMixedOffsets(), op.getStaticSizes(),
                       op.getStaticStrides(), getShape(whole))) {
    std::optional<int64_t> fixed = getConstantIntValue(offset);
    int64_t choices = std::max<int64_t>(extent - (size - 1) * stride, 1);
    offsets.push_back(fixed ? *fixed
                            : getIndex(cast<Value>(offset), choices, frame));
  }
  return offsets;
}

Value ElementReader::readSlice(tensor::ExtractSliceOp op, const Index &index) {
  return read(op.getSource(),
              addSliceIndex(getOffsets(op, op.getSource()),
                            op.getStaticStrides(), op.getDroppedDims(), index));
}

Value ElementReader::readInsertion(tensor::InsertSliceOp op,
                                   const Index &index) {
  llvm::SmallBitVector dropped = op.getDroppedDims();
  Value isInside = builder.getConstant(builder.getBoolAttr(true));
  Index inner;
  for (auto [dim, offset, stride] :
       llvm::enumerate(getOffsets(op, op.getDest()), op.getStaticStrides())) {
    IndexExpr distance = (index[dim] - offset) * (stride < 0 ? -1 : 1);
    int64_t step = std::max<int64_t>(std::abs(stride), 1);
    isInside = builder.both(
        isInside,
        builder.isWithin(dropped[dim] ? distance : distance.mod(step), 1));
    if (!dropped[dim])
      inner.push_back(distance.floorDiv(step));
  }
  return readPiece(op.getSource(), inner, isInside, read(op.getDest(), index));
}

//===----------------------------------------------------------------------===//
// Scalars
//===----------------------------------------------------------------------===//

Values ElementReader::apply(Block &body, ValueRange arguments) {
  Frame frame;
  frame.values.map(body.getArguments(), arguments);
  return llvm::map_to_vector(
      body.getTerminator()->getOperands(),
      [&](Value yielded) { return getScalar(yielded, frame); });
}

Value ElementReader::getScalar(Value value) {
  Frame frame;
  return getScalar(value, frame);
}

Value ElementReader::getScalar(Value value, Frame &frame) {
  if (Value emitted = frame.values.lookupOrNull(value))
    return emitted;
  if (Operation *op = value.getDefiningOp()) {
    emitScalarOp(op, frame);
    return frame.values.lookup(value);
  }
  OpOperand *operand =
      frame.op.getMatchingOpOperand(cast<BlockArgument>(value));
  Value element = frame.op.isScalar(operand)
                      ? getScalar(operand->get(), frame)
                      : read(operand->get(),
                             applyMap(frame.op.getMatchingIndexingMap(operand),
                                      frame.loops));
  frame.values.map(value, element);
  return element;
}

/// Keeps an index that is linear in the loops symbolic, so that the rows of a
/// gather are loaded as vectors.
std::optional<IndexExpr> ElementReader::matchIndex(Value value,
                                                   const Frame &frame) {
  if (std::optional<int64_t> constant = getConstantIntValue(value)) {
    if (!llvm::isInt<32>(*constant))
      return std::nullopt;
    return IndexExpr(*constant);
  }
  Operation *op = value.getDefiningOp();
  if (auto loop = dyn_cast_if_present<linalg::IndexOp>(op))
    return frame.loops[loop.getDim()];
  if (!isa_and_nonnull<arith::AddIOp, arith::SubIOp>(op) ||
      !llvm::all_of(op->getOperands(), [](Value operand) {
        return isa_and_nonnull<linalg::IndexOp, arith::ConstantOp>(
            operand.getDefiningOp());
      }))
    return std::nullopt;
  auto left = matchIndex(op->getOperand(0), frame);
  auto right = matchIndex(op->getOperand(1), frame);
  if (!left || !right)
    return std::nullopt;
  return isa<arith::AddIOp>(op) ? *left + *right : *left - *right;
}

/// An index from the model, clamped so that it reaches no other tensor.
IndexExpr ElementReader::getIndex(Value value, int64_t extent, Frame &frame) {
  if (std::optional<IndexExpr> expr = matchIndex(value, frame))
    return expr->max(0).min(extent - 1);
  return builder.bindClamped(getScalar(value, frame), extent);
}

/// An index has 32 bits here. Wrapping would turn a wild i64 into a valid one.
static Value saturate(KernelBuilder &builder, Value wide, bool isSigned) {
  Value highest = builder.getInteger(wide.getType(), INT32_MAX);
  if (!isSigned)
    return arith::MinUIOp::create(builder, wide, highest);
  return arith::MaxSIOp::create(builder,
                                arith::MinSIOp::create(builder, wide, highest),
                                builder.getInteger(wide.getType(), INT32_MIN));
}

void ElementReader::emitScalarOp(Operation *op, Frame &frame) {
  auto define = [&](Value value) { frame.values.map(op->getResult(0), value); };
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    if (std::optional<int64_t> index =
            getConstantIntValue(constant.getResult());
        index && constant.getType().isIndex())
      return define(
          builder.emit(std::clamp<int64_t>(*index, INT32_MIN, INT32_MAX)));
    return define(builder.getConstant(constant.getValue()));
  }
  if (auto loop = dyn_cast<linalg::IndexOp>(op))
    return define(builder.emit(frame.loops[loop.getDim()]));
  if (auto extract = dyn_cast<tensor::ExtractOp>(op)) {
    Index index;
    for (auto [value, extent] :
         llvm::zip_equal(extract.getIndices(), getShape(extract.getTensor())))
      index.push_back(getIndex(value, extent, frame));
    return define(read(extract.getTensor(), index));
  }

  // What a region takes from outside is emitted outside, where all can see it.
  for (Value used : getUsedValues(op))
    if (!isa<TensorType>(used.getType()))
      getScalar(used, frame);
  if (isa<arith::IndexCastOp, arith::IndexCastUIOp>(op) &&
      op->getOperand(0).getType().isInteger(64))
    return define(arith::IndexCastOp::create(
        builder, builder.getIndexType(),
        saturate(builder, frame.values.lookup(op->getOperand(0)),
                 isa<arith::IndexCastOp>(op))));

  Operation *clone = builder.cloneWithoutRegions(*op, frame.values);
  for (auto [region, copy] :
       llvm::zip_equal(op->getRegions(), clone->getRegions())) {
    if (region.empty())
      continue;
    OpBuilder::InsertionGuard guard(builder);
    Block *block = builder.createBlock(&copy);
    for (BlockArgument argument : region.getArguments())
      frame.values.map(
          argument, block->addArgument(argument.getType(), argument.getLoc()));
    emitScalarOp(region.front().getTerminator(), frame);
  }
}
