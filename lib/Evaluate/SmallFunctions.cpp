//===- SmallFunctions.cpp - Run small tensor code directly ----------------===//
// Compiling a function takes tens of milliseconds, which is far longer than it
// takes to scale a bias or to transpose a small matrix one element at a time.
// Only ops are known here that have no corner case in which the compiled code
// could differ: moves of any type, and arithmetic in f32 and f64.
//===----------------------------------------------------------------------===//

#include "SmallFunctions.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/ConstantBytes.h"
#include "snug/Dialect/Snug.h"

#include <cmath>

using namespace mlir;
using namespace snug;

/// Elements made and scalar ops run; a few milliseconds' worth.
constexpr uint64_t maxSmallWork = 200'000;

/// The bytes of one element, in the low ones.
using Cell = uint64_t;
using Cells = std::vector<Cell>;
using ScalarFunction = Cell (*)(Cell, Cell);

template <typename Float, typename Result = Float, typename Compute>
static ScalarFunction onCells(Compute) {
  return [](Cell left, Cell right) {
    Float x, y;
    std::memcpy(&x, &left, sizeof x);
    std::memcpy(&y, &right, sizeof y);
    auto result = Result(Compute()(x, y));
    Cell cell = 0;
    std::memcpy(&cell, &result, sizeof result);
    return cell;
  };
}

template <typename F>
static ScalarFunction findFloatFunction(Operation *op) {
  auto identity = [](F x, F) { return x; };
  if (isa<arith::ExtFOp, arith::TruncFOp>(op) && !op->hasAttr("roundingmode")) {
    Type result = op->getResult(0).getType();
    return result.isF32()   ? onCells<F, float>(identity)
           : result.isF64() ? onCells<F, double>(identity)
                            : nullptr;
  }
  return StringSwitch<ScalarFunction>(op->getName().getStringRef())
      .Case("arith.addf", onCells<F>(std::plus()))
      .Case("arith.subf", onCells<F>(std::minus()))
      .Case("arith.mulf", onCells<F>(std::multiplies()))
      .Case("arith.divf", onCells<F>(std::divides()))
      .Case("arith.negf", onCells<F>([](F x, F) { return -x; }))
      .Case("math.absf", onCells<F>([](F x, F) { return std::abs(x); }))
      .Case("math.cos", onCells<F>([](F x, F) { return std::cos(x); }))
      .Case("math.exp", onCells<F>([](F x, F) { return std::exp(x); }))
      .Case("math.log", onCells<F>([](F x, F) { return std::log(x); }))
      .Case("math.rsqrt", onCells<F>([](F x, F) { return 1 / std::sqrt(x); }))
      .Case("math.sin", onCells<F>([](F x, F) { return std::sin(x); }))
      .Case("math.sqrt", onCells<F>([](F x, F) { return std::sqrt(x); }))
      .Case("math.tanh", onCells<F>([](F x, F) { return std::tanh(x); }))
      .Default(nullptr);
}

static ScalarFunction findScalarFunction(Operation *op) {
  Type type = op->getNumOperands() == 0 ? Type() : op->getOperand(0).getType();
  if (isa_and_present<Float32Type>(type))
    return findFloatFunction<float>(op);
  return isa_and_present<Float64Type>(type) ? findFloatFunction<double>(op)
                                            : nullptr;
}

static std::optional<Cell> readScalarConstant(Value value) {
  APFloat real(0.0);
  APInt whole;
  if (matchPattern(value, m_ConstantFloat(&real)))
    whole = real.bitcastToAPInt();
  else if (!matchPattern(value, m_ConstantInt(&whole)))
    return std::nullopt;
  return whole.tryZExtValue();
}

namespace {
/// Element `i` of a loop nest is at `offset` plus `i` times `strides`.
struct Access {
  int64_t offset = 0;
  SmallVector<int64_t> strides = {};

  int64_t locate(ArrayRef<int64_t> index) const {
    return offset + mlir::linearize(index, strides);
  }
};

struct ScalarStep {
  ScalarFunction function;
  unsigned left, right, result;
};

class SmallEvaluator {
public:
  explicit SmallEvaluator(ArrayRef<const void *> buffers) : buffers(buffers) {}

  bool run(Operation *op);

private:
  bool spend(uint64_t work) {
    spent = llvm::SaturatingAdd(spent, work);
    return spent <= maxSmallWork;
  }
  bool allocate(Value tensor);
  void load(Value tensor, const void *bytes);
  void store(Value tensor);
  bool runConstant(arith::ConstantOp op);
  bool runPad(tensor::PadOp op);
  bool runSlice(OffsetSizeAndStrideOpInterface op);
  bool runGeneric(linalg::GenericOp op);

  ArrayRef<const void *> buffers;
  DenseMap<Value, Cells> tensors;
  uint64_t spent = 0;
};
} // namespace

template <typename Visit>
static void forEachIndex(ArrayRef<int64_t> extents, Visit visit) {
  SmallVector<int64_t> index(extents.size());
  for (int64_t left = ShapedType::getNumElements(extents); left > 0; --left) {
    visit(index);
    for (size_t dim : llvm::reverse(llvm::seq(extents.size()))) {
      if (++index[dim] < extents[dim])
        break;
      index[dim] = 0;
    }
  }
}

bool SmallEvaluator::allocate(Value tensor) {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  if (!type)
    return readScalarConstant(tensor).has_value();
  Type element = type.getElementType();
  if (!type.hasStaticShape() || !element.isIntOrFloat() ||
      !llvm::is_contained({8U, 16U, 32U, 64U},
                          element.getIntOrFloatBitWidth()) ||
      !spend(type.getNumElements()))
    return false;
  tensors[tensor].resize(type.getNumElements());
  return true;
}

void SmallEvaluator::load(Value tensor, const void *bytes) {
  size_t size = getElementBytes(getElementTypeOrSelf(tensor));
  for (auto [position, cell] : llvm::enumerate(tensors[tensor]))
    std::memcpy(&cell, static_cast<const char *>(bytes) + position * size,
                size);
}

void SmallEvaluator::store(Value tensor) {
  size_t size = getElementBytes(getElementTypeOrSelf(tensor));
  auto *bytes = static_cast<char *>(const_cast<void *>(buffers.front()));
  for (auto [position, cell] : llvm::enumerate(tensors[tensor]))
    std::memcpy(bytes + position * size, &cell, size);
}

bool SmallEvaluator::runConstant(arith::ConstantOp op) {
  auto elements = dyn_cast<ElementsAttr>(op.getValue());
  if (!elements)
    return true;
  std::vector<char> storage;
  std::optional<ArrayRef<char>> bytes = getConstantBytes(elements, storage);
  if (bytes)
    load(op, bytes->data());
  return bytes.has_value();
}

static Access describeSlice(Value whole, ArrayRef<int64_t> offsets,
                            ArrayRef<int64_t> steps) {
  SmallVector<int64_t> strides = computeStrides(getShape(whole));
  return {mlir::linearize(offsets, strides),
          computeElementwiseMul(strides, steps)};
}

bool SmallEvaluator::runPad(tensor::PadOp op) {
  Value padding = op.getConstantPaddingValue();
  std::optional<Cell> cell =
      padding ? readScalarConstant(padding) : std::nullopt;
  auto isNegative = [](int64_t amount) { return amount < 0; };
  if (!cell || llvm::any_of(op.getStaticLow(), isNegative) ||
      llvm::any_of(op.getStaticHigh(), isNegative))
    return false;
  Cells &result = tensors[op];
  llvm::fill(result, *cell);
  Access inner = describeSlice(op, op.getStaticLow(),
                               SmallVector<int64_t>(getShape(op).size(), 1));
  const Cell *next = tensors[op.getSource()].data();
  forEachIndex(getShape(op.getSource()), [&](ArrayRef<int64_t> index) {
    result[inner.locate(index)] = *next++;
  });
  return true;
}

bool SmallEvaluator::runSlice(OffsetSizeAndStrideOpInterface op) {
  bool inserts = isa<tensor::InsertSliceOp>(op);
  if (op->getNumOperands() != (inserts ? 2 : 1))
    return false;
  Cells &result = tensors[op->getResult(0)],
        &source = tensors[op->getOperand(0)];
  Value whole = op->getOperand(inserts);
  if (inserts)
    result = tensors[whole];
  Access slice =
      describeSlice(whole, op.getStaticOffsets(), op.getStaticStrides());
  size_t next = 0;
  forEachIndex(op.getStaticSizes(), [&](ArrayRef<int64_t> index) {
    if (inserts)
      result[slice.locate(index)] = source[next++];
    else
      result[next++] = source[slice.locate(index)];
  });
  return true;
}

static std::optional<Access> describeOperand(linalg::GenericOp op,
                                             OpOperand &operand) {
  AffineMap map = op.getMatchingIndexingMap(&operand);
  if (op.isScalar(&operand) ||
      !map.isProjectedPermutation(/*allowZeroInResults=*/true))
    return std::nullopt;
  Access access = {0, SmallVector<int64_t>(map.getNumDims())};
  SmallVector<int64_t> strides = computeStrides(getShape(operand.get()));
  for (auto [result, stride] : llvm::zip(map.getResults(), strides))
    if (auto loop = dyn_cast<AffineDimExpr>(result))
      access.strides[loop.getPosition()] = stride;
  return access;
}

bool SmallEvaluator::runGeneric(linalg::GenericOp op) {
  Block &body = *op.getBody();
  Cells scalars;
  DenseMap<Value, unsigned> places;
  bool isKnown = op.getNumResults() == 1;
  auto define = [&](Value value, Cell cell = 0) {
    scalars.push_back(cell);
    return places[value] = scalars.size() - 1;
  };
  auto find = [&](Value value) {
    if (places.contains(value))
      return places[value];
    std::optional<Cell> constant = readScalarConstant(value);
    isKnown &= constant.has_value();
    return define(value, constant.value_or(0));
  };
  for (Value argument : body.getArguments())
    define(argument);
  SmallVector<ScalarStep> steps;
  for (Operation &scalar : body.without_terminator()) {
    if (isa<arith::ConstantOp>(scalar))
      continue;
    ScalarFunction function = findScalarFunction(&scalar);
    if (!function)
      return false;
    steps.push_back({function, find(scalar.getOperand(0)),
                     find(scalar.getOperands().back()),
                     define(scalar.getResult(0))});
  }
  SmallVector<int64_t> extents = op.getStaticLoopRanges();
  uint64_t work = steps.size() + op->getNumOperands();
  for (int64_t extent : extents)
    work = llvm::SaturatingMultiply<uint64_t>(work, extent);
  unsigned yielded = find(body.getTerminator()->getOperand(0));
  if (!isKnown || !spend(work))
    return false;

  SmallVector<std::pair<Cell *, Access>> operands;
  tensors[op.getResult(0)] = tensors[op.getOutputs().front()];
  for (OpOperand &operand : op->getOpOperands()) {
    std::optional<Access> access = describeOperand(op, operand);
    if (!access)
      return false;
    Value tensor = op.isDpsInit(&operand) ? op.getResult(0) : operand.get();
    operands.emplace_back(tensors[tensor].data(), *access);
  }
  forEachIndex(extents, [&](ArrayRef<int64_t> index) {
    Cell *element = nullptr;
    for (auto [place, operand] : llvm::enumerate(operands)) {
      element = operand.first + operand.second.locate(index);
      scalars[place] = *element;
    }
    for (auto [function, left, right, result] : steps)
      scalars[result] = function(scalars[left], scalars[right]);
    // The output is the last operand.
    *element = scalars[yielded];
  });
  return true;
}

bool SmallEvaluator::run(Operation *op) {
  if (!llvm::all_of(op->getResults(),
                    [&](Value result) { return allocate(result); }))
    return false;
  return TypeSwitch<Operation *, bool>(op)
      .Case<tensor::EmptyOp, func::ReturnOp>([](auto) { return true; })
      .Case([&](bufferization::ToTensorOp input) {
        load(input,
             buffers[cast<BlockArgument>(input.getBuffer()).getArgNumber()]);
        return true;
      })
      .Case([&](bufferization::MaterializeInDestinationOp output) {
        store(output.getSource());
        return true;
      })
      .Case<tensor::CollapseShapeOp, tensor::ExpandShapeOp>([&](auto reshape) {
        tensors[reshape] = tensors[reshape.getSrc()];
        return true;
      })
      .Case<tensor::ExtractSliceOp, tensor::InsertSliceOp>(
          [&](auto slice) { return runSlice(slice); })
      .Case([&](arith::ConstantOp constant) { return runConstant(constant); })
      .Case([&](tensor::PadOp pad) { return runPad(pad); })
      .Case([&](linalg::GenericOp generic) { return runGeneric(generic); })
      .Default(false);
}

bool snug::runIfSmall(Block &body, ArrayRef<const void *> buffers) {
  SmallEvaluator evaluator(buffers);
  return llvm::all_of(body, [&](Operation &op) { return evaluator.run(&op); });
}
