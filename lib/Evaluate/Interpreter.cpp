//===- Interpreter.cpp - Run an imported function on the CPU --------------===//

#include "snug/Evaluate/Interpreter.h"

#include "CompileForHost.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Analysis/Graph/Bodies.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/ConstantBytes.h"
#include "llvm/ADT/SetOperations.h"

using namespace mlir;
using namespace snug;

/// A larger transposed table, say, may never exist on the device.
constexpr uint64_t maxConstantStepBytes = 16 << 20;

SmallVector<Operation *> snug::getSteps(Block &body) {
  SmallVector<Operation *> steps;
  DenseSet<Value> fromConstants;
  for (Operation &op : body) {
    bool isConstant = !isStateLoad(&op) &&
                      llvm::set_is_subset(getUsedValues(&op), fromConstants);
    if (isConstant)
      fromConstants.insert_range(op.getResults());
    if (op.use_empty() || isReshape(&op) ||
        isa<LoadOp, tensor::EmptyOp, arith::ConstantOp>(op))
      continue;
    auto type = dyn_cast<RankedTensorType>(op.getResult(0).getType());
    if (type && (isControlFlow(&op) || !isConstant ||
                 getSizeBytes(type) <= maxConstantStepBytes))
      steps.push_back(&op);
  }
  return steps;
}

SmallVector<Value> snug::getStepResults(Operation *step) {
  return llvm::filter_to_vector(ValueRange(step->getResults()),
                                [](Value value) { return !value.use_empty(); });
}

static size_t getSize(Value tensor) {
  return *getSizeBytes(cast<ShapedType>(tensor.getType()));
}

static Bytes copyBytes(ArrayRef<char> chars) {
  auto bytes = std::as_bytes(std::span(chars.data(), chars.size()));
  return std::make_shared<std::vector<std::byte>>(bytes.begin(), bytes.end());
}

Interpreter::Interpreter(ModuleOp module)
    : symbols(module), constants(module) {}

Interpreter::~Interpreter() = default;

FailureOr<Bytes> Interpreter::load(LoadOp op) {
  if (auto constant = symbols.lookup<ConstantOp>(op.getSymbol())) {
    FailureOr<ArrayRef<char>> bytes = constants.evaluate(constant);
    if (failed(bytes))
      return failure();
    return copyBytes(*bytes);
  }
  ElementsAttr value = symbols.lookup<StateOp>(op.getSymbol()).getValueAttr();
  if (!value)
    return Bytes(std::make_shared<std::vector<std::byte>>(getSize(op)));
  std::vector<char> storage;
  if (std::optional<ArrayRef<char>> bytes = getConstantBytes(value, storage))
    return copyBytes(*bytes);
  return emitError(op.getLoc()) << op.getSymbolAttr() << " has no data";
}

FailureOr<Bytes> Interpreter::compute(Value tensor, const KnownValues &known) {
  Subgraph subgraph(tensor, [&](Value value) {
    return (value != tensor && known.contains(value)) ||
           value.getDefiningOp<LoadOp>();
  });
  HostFunction function(tensor.getLoc(), tensor.getType());
  auto result = std::make_shared<std::vector<std::byte>>(getSize(tensor));
  BytesList buffers = {result};
  IRMapping mapping;
  for (Value input : subgraph.inputs) {
    FailureOr<Bytes> bytes = known.contains(input)
                                 ? known.lookup(input)
                                 : load(input.getDefiningOp<LoadOp>());
    if (failed(bytes))
      return failure();
    buffers.push_back(*bytes);
    mapping.map(input, function.addInput(input.getType()));
  }
  function.finish(subgraph.clone(function.builder, mapping));
  auto pointers =
      llvm::map_to_vector(buffers, [](const Bytes &bytes) -> const void * {
        return bytes->data();
      });
  if (llvm::Error error = function.run(pointers, engines))
    return emitError(tensor.getLoc(), "cannot run this op on the CPU: ")
           << toString(std::move(error));
  return Bytes(result);
}

FailureOr<BytesList> Interpreter::get(ValueRange tensors,
                                      const KnownValues &known) {
  BytesList list;
  for (Value tensor : tensors) {
    FailureOr<Bytes> bytes =
        known.contains(tensor) ? known.lookup(tensor) : compute(tensor, known);
    if (failed(bytes))
      return failure();
    list.push_back(*bytes);
  }
  return list;
}

FailureOr<BytesList> Interpreter::runControlFlow(Operation *step,
                                                 const KnownValues &known,
                                                 BodyRunner runner) {
  FailureOr<BytesList> operands = get(step->getOperands(), known);
  if (failed(operands))
    return failure();
  auto outputs = MutableArrayRef(*operands).take_back(step->getNumResults());
  auto runOnce = [&](Region &region) {
    KnownValues inner;
    inner.insert_range(
        llvm::map_range(region.getArguments(), [&](BlockArgument argument) {
          return std::pair<Value, Bytes>(argument,
                                         (*operands)[argument.getArgNumber()]);
        }));
    if (failed(runner(region.front(), inner)))
      return failure();
    FailureOr<BytesList> next = get(region.front().back().getOperands(), inner);
    if (succeeded(next))
      llvm::copy(*next, outputs.begin());
    return LogicalResult(next);
  };
  auto isTrue = [](const Bytes &flag) { return flag->front() != std::byte{0}; };

  if (auto loop = dyn_cast<LoopOp>(step)) {
    std::optional<uint64_t> count = loop.getCount();
    for (uint64_t trip = 0; count ? trip < count : isTrue(outputs[0]); ++trip)
      if (failed(runOnce(loop.getBody())))
        return failure();
  } else if (failed(runOnce(step->getRegion(!isTrue(operands->front()))))) {
    return failure();
  }
  return llvm::map_to_vector(getStepResults(step), [&](Value result) {
    return outputs[cast<OpResult>(result).getResultNumber()];
  });
}

FailureOr<BytesList> Interpreter::runStep(Operation *step,
                                          const KnownValues &known) {
  if (isControlFlow(step))
    return runControlFlow(step, known, [&](Block &body, KnownValues &inner) {
      return runBody(body, inner);
    });
  BytesList list;
  for (Value result : getStepResults(step)) {
    FailureOr<Bytes> bytes = compute(result, known);
    if (failed(bytes))
      return failure();
    list.push_back(*bytes);
  }
  return list;
}

LogicalResult Interpreter::runBody(Block &body, KnownValues &known) {
  for (Operation *step : getSteps(body)) {
    FailureOr<BytesList> list = runStep(step, known);
    if (failed(list))
      return failure();
    for (auto [result, bytes] : llvm::zip_equal(getStepResults(step), *list))
      known[result] = bytes;
  }
  return success();
}
