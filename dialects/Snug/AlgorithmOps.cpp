//===- AlgorithmOps.cpp - Verifiers of the algorithms and their sweeps ----===//

#include "snug/Dialect/Algorithms.h"

#include "OpHelpers.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace snug;

SmallVector<int64_t> snug::withLength(ArrayRef<int64_t> shape, uint64_t axis,
                                      int64_t length) {
  SmallVector<int64_t> changed(shape);
  changed[axis] = length;
  return changed;
}

Operation *snug::findSweep(Block &body) {
  OperandRange yielded = body.getTerminator()->getOperands();
  Operation *op = yielded.size() == 1 ? yielded[0].getDefiningOp() : nullptr;
  return isSweep(op) ? op : nullptr;
}

Operation *snug::findSweep(Operation *dispatch) {
  return isa_and_present<DispatchOp>(dispatch) &&
                 !dispatch->getRegion(0).empty()
             ? findSweep(dispatch->getRegion(0).front())
             : nullptr;
}

SmallVector<unsigned> snug::getLineDims(Operation *sweep) {
  int64_t rank = cast<ShapedType>(sweep->getResult(0).getType()).getRank() -
                 isa<SortRunsOp, ButterfliesOp>(sweep);
  auto dims = llvm::to_vector(llvm::seq<unsigned>(rank));
  llvm::erase(dims, sweep->getAttrOfType<IntegerAttr>("axis").getInt());
  return dims;
}

static RankedTensorType getRankedType(Value value) {
  return cast<RankedTensorType>(value.getType());
}

static RankedTensorType resizeAxis(Value tensor, uint64_t axis,
                                   int64_t length) {
  RankedTensorType type = getRankedType(tensor);
  return type.clone(withLength(type.getShape(), axis, length));
}

static LogicalResult verifyAxis(Operation *op, uint64_t axis, ShapedType type) {
  if (axis < uint64_t(type.getRank()))
    return success();
  return op->emitOpError("has axis ")
         << int64_t(axis) << ", but " << type << " has " << type.getRank()
         << " dimensions";
}

/// What a dynamic dimension leaves open is checked at run time.
static bool mayBeEqual(Type left, Type right) {
  return getElementTypeOrSelf(left) == getElementTypeOrSelf(right) &&
         succeeded(verifyCompatibleShape(left, right));
}

static LogicalResult verifyType(Operation *op, StringRef role, Value value,
                                Type wanted) {
  if (mayBeEqual(value.getType(), wanted))
    return success();
  return op->emitOpError("needs ")
         << wanted << " as " << role << ", but has " << value.getType();
}

/// Of a body that joins two scalars of each of `tensors`, if there is a body.
static LogicalResult verifyCombiner(Region &body, ValueRange tensors) {
  if (body.empty())
    return success();
  SmallVector<Type> scalars = llvm::map_to_vector(
      tensors, [](Value tensor) { return getElementTypeOrSelf(tensor); });
  SmallVector<Type> arguments = scalars;
  arguments.append(scalars);
  YieldOp yield = getYield(body);
  if (llvm::equal(body.getArgumentTypes(), arguments) && yield &&
      llvm::equal(yield.getOperandTypes(), scalars))
    return success();
  return body.getParentOp()->emitOpError("needs a body that takes (")
         << arguments << ") and yields (" << scalars << ")";
}

//===----------------------------------------------------------------------===//
// Scans
//===----------------------------------------------------------------------===//

/// Checks that each of `values` has `shape`, and its input's element type.
static LogicalResult verifyEach(Operation *op, StringRef role,
                                ValueRange values, ValueRange inputs,
                                ArrayRef<int64_t> shape) {
  if (values.size() != inputs.size())
    return op->emitOpError("needs ")
           << role << " for each of its " << inputs.size()
           << " inputs, but has " << values.size();
  for (auto [value, input] : llvm::zip_equal(values, inputs))
    if (failed(verifyType(op, role, value, getRankedType(input).clone(shape))))
      return failure();
  return success();
}

template <typename Op>
static LogicalResult verifyScanned(Op op) {
  OperandRange inputs = op.getInputs();
  if (inputs.empty())
    return op.emitOpError("needs an input");
  RankedTensorType first = getRankedType(inputs.front());
  return failure(
      failed(verifyAxis(op, op.getAxis(), first)) ||
      failed(verifyEach(op, "an input", inputs, inputs, first.getShape())) ||
      failed(verifyCombiner(op.getCombiner(), inputs)));
}

LogicalResult ScanOp::verifyRegions() {
  if (failed(verifyScanned(*this))) // R1, R5
    return failure();
  SmallVector<int64_t> shape(getRankedType(getInputs()[0]).getShape());
  if (failed(verifyEach(*this, "a result", getResults(), getInputs(), // R2
                        shape)))
    return failure();
  if (getInitial().empty()) // R4
    return getExclusive() ? emitOpError("is exclusive, so needs initial values")
                          : success();
  shape.erase(&shape[getAxis()]);
  return verifyEach(*this, "an initial value", getInitial(), getInputs(), // R3
                    shape);
}

LogicalResult ScanRunsOp::verifyRegions() {
  if (failed(verifyScanned(*this))) // R1, R2
    return failure();
  if (getComponent() >= getInputs().size())
    return emitOpError("has no input number ") << int64_t(getComponent());
  Value input = getInputs()[getComponent()];
  int64_t length = getRankedType(input).getDimSize(getAxis());
  int64_t runs = llvm::divideCeil(length, getRun());
  if (length == 0 || (getTotals() && getExclusive()))
    return emitOpError("needs elements, and cannot give exclusive totals");
  if (failed(verifyType(
          *this, "its result", getResult(),
          resizeAxis(input, getAxis(), getTotals() ? runs - 1 : length))))
    return failure();
  if (getCarries().empty() && !getExclusive())
    return success();
  RankedTensorType fewer = resizeAxis(input, getAxis(), runs - 1);
  bool lacksFirst =
      !getExclusive() && runs > 1 &&
      getRankedType(getCarries()[0]).getShape() == fewer.getShape();
  return verifyEach(*this, "a carry", getCarries(), getInputs(),
                    withLength(fewer.getShape(), getAxis(), runs - lacksFirst));
}

//===----------------------------------------------------------------------===//
// Sorts
//===----------------------------------------------------------------------===//

template <typename Op>
static LogicalResult verifySorted(Op op, std::optional<int64_t> count) {
  RankedTensorType input = op.getInput().getType();
  if (failed(verifyAxis(op, op.getAxis(), input))) // R1
    return failure();
  int64_t length = input.getDimSize(op.getAxis());
  if (count && (*count < 0 || // R4
                (ShapedType::isStatic(length) && *count > length)))
    return op.emitOpError("takes ") << *count << " elements, but axis "
                                    << op.getAxis() << " has " << length;
  if (op.getIsUnsigned() && input.getElementType().isFloat()) // R3
    return op.emitOpError("cannot order ")
           << input.getElementType() << " as unsigned";
  RankedTensorType values =
      resizeAxis(op.getInput(), op.getAxis(), count.value_or(length));
  return failure( // R2
      failed(verifyType(op, "its values", op.getValues(), values)) ||
      failed(verifyType(op, "its indices", op.getIndices(),
                        values.clone(getElementTypeOrSelf(op.getIndices())))));
}

LogicalResult SortOp::verify() { return verifySorted(*this, std::nullopt); }

LogicalResult TopKOp::verify() { return verifySorted(*this, getK()); }

int64_t SortRunsOp::getLength() {
  return getAmong() ? getAmong().getType().getDimSize(getAxis()) * *getChunk()
                    : getInput().getType().getDimSize(getAxis());
}

/// For a tensor of records or of complex numbers, that of its other dimensions.
static FailureOr<RankedTensorType> verifyPacked(Operation *op, uint64_t axis,
                                                int64_t words) {
  RankedTensorType type = getRankedType(op->getResult(0));
  if (type.getRank() == 0 || type.getShape().back() != words)
    return op->emitOpError("needs a result whose last size is ") << words;
  type = type.clone(type.getShape().drop_back());
  if (failed(verifyAxis(op, axis, type)))
    return failure();
  return type;
}

/// Checks that `value` has `type` but for the length of its axis, which is not
/// 0.
static LogicalResult verifyLines(Operation *op, StringRef role, Value value,
                                 uint64_t axis, RankedTensorType type) {
  RankedTensorType own = getRankedType(value);
  int64_t length = own.getRank() == type.getRank() ? own.getDimSize(axis) : 1;
  return verifyType(op, role, value,
                    type.clone(withLength(type.getShape(), axis,
                                          std::max<int64_t>(length, 1))));
}

LogicalResult SortRunsOp::verify() { // R1
  FailureOr<RankedTensorType> lines =
      verifyPacked(*this, getAxis(), countRecordWords(getElement()));
  if (failed(lines) ||
      failed(verifyLines(*this, "its input", getInput(), getAxis(),
                         takesRecords() ? getType()
                                        : lines->clone(getElement()))) ||
      (getAmong() && failed(verifyLines(*this, "its records", getAmong(),
                                        getAxis(), getType()))))
    return failure();
  if (bool(getAmong()) != getChunk().has_value() || getKeep() > getRun() ||
      (takesRecords() && getAmong()) ||
      (getWays() && (!takesRecords() || getRun() % *getWays() != 0)))
    return emitOpError("cannot sort runs of that length in that way");
  return verifyType(*this, "its result", getResult(),
                    resizeAxis(getResult(), getAxis(),
                               countKept(getLength(), getRun(), getKeep())));
}

//===----------------------------------------------------------------------===//
// Scatters
//===----------------------------------------------------------------------===//

/// `indices` is the shape of the indices, one for each update.
template <typename Op>
static LogicalResult verifyScattered(Op op, ArrayRef<int64_t> indices) {
  RankedTensorType whole = op.getDestination().getType(),
                   updates = op.getUpdates().getType();
  uint64_t axis = op.getAxis();
  if (failed(verifyAxis(op, axis, whole))) // R1
    return failure();
  if (updates.getRank() != whole.getRank() || // R2
      !mayBeEqual(resizeAxis(op.getUpdates(), axis, whole.getDimSize(axis)),
                  whole))
    return op.emitOpError("cannot write ")
           << updates << " into " << whole << " along axis " << axis;
  bool fits = std::ssize(indices) == updates.getRank();
  for (size_t dim = 0; fits && dim < indices.size(); ++dim) // R3
    fits = succeeded(
               verifyCompatibleDims({indices[dim], updates.getDimSize(dim)})) ||
           (dim != axis && indices[dim] == 1);
  if (!fits)
    return op.emitOpError("needs an index for each of ")
           << updates << ", but has " << op.getIndices().getType();
  return verifyCombiner(op.getCombiner(), op.getDestination()); // R4
}

LogicalResult ScatterOp::verifyRegions() {
  return verifyScattered(*this, getIndices().getType().getShape());
}

LogicalResult ApplyUpdatesOp::verifyRegions() { // R1, R2
  RankedTensorType indices = getIndices().getType(),
                   updates = getUpdates().getType();
  if (indices.getNumElements() == 0 || updates.getNumElements() == 0)
    return emitOpError("needs updates");
  if (!isSorted())
    return verifyScattered(*this, indices.getShape());
  if (!indices.getElementType().isInteger(32) || indices.getShape().back() != 2)
    return emitOpError("needs records of two words, but has ") << indices;
  if (failed(verifyAxis(*this, getAxis(), updates)))
    return failure();
  return verifyScattered(*this,
                         withLength(indices.getShape().drop_back(), getAxis(),
                                    updates.getDimSize(getAxis())));
}

//===----------------------------------------------------------------------===//
// Fourier transforms and random numbers
//===----------------------------------------------------------------------===//

LogicalResult FftOp::verify() {
  ValueRange signal = getInputs(), spectrum = getResults();
  if (getInverse())
    std::swap(signal, spectrum);
  if (signal.empty() || signal.size() > 2 || spectrum.size() != 2) // R2
    return emitOpError("has ")
           << getInputs().size() << " inputs and " << getNumResults()
           << " results, but a signal has 1 or 2 parts, and its spectrum 2";
  RankedTensorType type = getRankedType(signal.front());
  if (failed(verifyAxis(*this, getAxis(), type))) // R1
    return failure();
  int64_t length = type.getDimSize(getAxis());
  if (length == 0) // R4
    return emitOpError("cannot transform a signal of 0 elements");
  if (type.isDynamicDim(getAxis()))
    return emitOpError("cannot transform a signal whose length varies");
  Type frequencies = resizeAxis(signal.front(), getAxis(),
                                signal.size() == 1 ? length / 2 + 1 : length);
  return failure( // R3
      failed(verifyType(*this, "the imaginary part", signal.back(), type)) ||
      failed(verifyType(*this, "the spectrum", spectrum[0], frequencies)) ||
      failed(verifyType(*this, "the spectrum", spectrum[1], frequencies)));
}

LogicalResult ButterfliesOp::verify() { // R1
  FailureOr<RankedTensorType> part = verifyPacked(*this, getAxis(), 2);
  if (failed(part))
    return failure();
  uint64_t length = part->getDimSize(getAxis());
  if (length % getSpan() != 0 || length / getSpan() % getRadix() != 0)
    return emitOpError("needs a length that its radix and span divide, not ")
           << length;
  if (getInputs().size() == 1 && getInputs()[0].getType() == getType() &&
      !getMirrored())
    return success();
  if (getInputs().empty() || getInputs().size() > 2)
    return emitOpError("needs 1 or 2 inputs");
  Type wanted = part->clone(withLength(
      part->getShape(), getAxis(), getMirrored() ? length / 2 + 1 : length));
  return success(llvm::all_of(getInputs(), [&](Value input) {
    return succeeded(verifyType(*this, "an input", input, wanted));
  }));
}

LogicalResult RandomOp::verify() {
  if (getSizes().size() != getValues().getType().getNumDynamicDims()) // R2
    return emitOpError("needs a size for each dynamic dimension of ")
           << getValues().getType();
  return verifyType(*this, "its generator", getGenerator(), // R1
                    getGenerator().getType().clone({2}));
}
