//===- Checker.cpp - Compare the device with the CPU ----------------------===//
// First the device stores every op's result, and the CPU repeats each op on the
// device's own operands, so that no op is blamed for an error that it was
// handed. That run has little fusion and no reuse of memory. So the program is
// also run as `snug-compile` writes it, and if only that run is wrong, a binary
// search finds the op with which the fault enters.
//===----------------------------------------------------------------------===//

#include "Device.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "snug/Analysis/Entry/EntryTable.h"
#include "snug/Analysis/Graph/Bodies.h"
#include "snug/Analysis/Graph/Subgraph.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/SizeAttributes.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Passes/Passes.h"
#include "snug/TensorIO/Compare.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace snug::check {
namespace {

/// The results that one run on the device holds at most, unless one is larger.
constexpr uint64_t maxBatchBytes = 128 << 20;

/// The CPU may round the other way, and for a narrow type that is much.
double getDefaultTolerance(Type type) {
  Type element = getElementTypeOrSelf(type);
  return element.isBF16() ? 0x1p-6 : element.isF16() ? 0x1p-9 : 2e-4;
}

/// Elements that no op writes would differ by chance.
void zeroUndefinedElements(func::FuncOp function) {
  function.walk([](tensor::EmptyOp empty) {
    OpBuilder builder(empty);
    Value zeros = arith::ConstantOp::create(
        builder, empty.getLoc(), builder.getZeroAttr(empty.getType()));
    empty.getResult().replaceUsesWithIf(zeros, [](OpOperand &use) {
      auto generic = dyn_cast<linalg::GenericOp>(use.getOwner());
      return !generic || generic.payloadUsesValueFromOperand(&use) ||
             (generic.isDpsInit(&use) &&
              !LoopNest(generic.getTiedOpResult(&use)).isDense);
    });
  });
}

/// A copy of an elementwise op that stores `scalar`, a value of its body.
linalg::GenericOp exposeScalar(linalg::GenericOp op, Value scalar) {
  OpBuilder builder(op);
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.push_back(maps.back());
  Value empty = tensor::EmptyOp::create(
      builder, op.getLoc(), getShape(op.getResult(0)), scalar.getType());
  return linalg::GenericOp::create(
      builder, op.getLoc(), empty.getType(), op.getOperands(), empty, maps,
      op.getIteratorTypesArray(),
      [&](OpBuilder &inner, Location location, ValueRange arguments) {
        IRMapping mapping;
        mapping.map(op.getBody()->getArguments(), arguments);
        for (Operation &scalarOp : op.getBody()->without_terminator())
          inner.clone(scalarOp, mapping);
        linalg::YieldOp::create(inner, location, mapping.lookup(scalar));
      });
}

/// The names that ops had before import, by their places.
class SourceNames {
public:
  explicit SourceNames(ModuleOp module) {
    module.walk([&](Operation *op) {
      if (!op->hasTrait<OpTrait::ConstantLike>() && op->getNumResults() != 0)
        names[formatLocation(op->getLoc())] = op->getName().getStringRef();
    });
  }

  void print(Operation *op, StringRef severity, const Twine &message) const {
    std::string place = formatLocation(op->getLoc());
    StringRef name = place == "unknown" ? "" : names.lookup(place);
    llvm::outs() << escapeControls(place) << ": " << severity << ": '"
                 << (name.empty() ? op->getName().getStringRef() : name) << "' "
                 << message << "\n";
  }

private:
  llvm::StringMap<StringRef> names;
};

/// Each method fails after it has printed an error or a difference.
class Checker {
public:
  Checker(func::FuncOp function, const Device &device, const SourceNames &names,
          std::optional<double> tolerance)
      : function(function), body(function.front()), sizes(function),
        device(device), names(names),
        cpu(function->getParentOfType<ModuleOp>()), tolerance(tolerance) {
    function.walk([&](Operation *op) {
      for (Type type : op->getResultTypes())
        wholeTolerance = std::max(wholeTolerance, getDefaultTolerance(type));
    });
  }

  /// `program` has been called on `inputs`.
  LogicalResult run(Program &program, BytesList inputs) {
    if (failed(report(sizes.addHiddenInput(inputs))))
      return failure();
    for (auto [argument, bytes] : llvm::zip_equal(body.getArguments(), inputs))
      given[argument] = bytes;
    for (auto load : body.getOps<LoadOp>()) {
      if (!isStateLoad(load))
        continue;
      FailureOr<Bytes> bytes = cpu.load(load);
      if (failed(bytes))
        return failure();
      given[load] = *bytes;
    }
    stepwise = expected = given;
    if (failed(checkSteps(body, stepwise)) ||
        failed(cpu.runBody(body, expected)) || failed(checkOutputs(program)))
      return failure();
    llvm::outs() << escapeControls(program.entryName)
                 << ": the device agrees with the CPU on "
                 << getSteps(body).size() << " ops and on the whole program\n";
    return success();
  }

private:
  /// Empty if they agree. Errors add up along a program, so a comparison that
  /// is not of `oneStep` allows for the narrowest type in it.
  std::string compare(Value value, const Bytes &actual, const Bytes &wanted,
                      bool oneStep = false) const {
    std::vector<uint64_t> shape = describeTensor(value.getType()).shape;
    return compare(value, {shape, actual}, {shape, wanted}, oneStep);
  }

  std::string compare(Value value, const DenseValue &actual,
                      const DenseValue &wanted, bool oneStep = false) const {
    if (actual.shape != wanted.shape)
      return "its shape is " + format::describeShape(actual.shape) +
             " instead of " + format::describeShape(wanted.shape);
    format::Tensor tensor = describeTensor(value.getType());
    tensor.shape = actual.shape;
    Status status = format::compareArrays(
        format::fromTensorBytes(*actual.bytes, tensor),
        format::fromTensorBytes(*wanted.bytes, tensor),
        tolerance.value_or(oneStep ? getDefaultTolerance(value.getType())
                                   : wholeTolerance),
        format::Shown::Worst);
    return status.ok() ? "" : status.error().message;
  }

  LogicalResult checkSteps(Block &block, KnownValues &known) {
    SmallVector<Operation *> steps = getSteps(block);
    for (ArrayRef<Operation *> left = steps; !left.empty();) {
      SmallVector<Value> results;
      size_t count = 0;
      for (uint64_t sizeBytes = 0;
           count < left.size() && sizeBytes < maxBatchBytes; ++count) {
        for (Value result : getStepResults(left[count])) {
          results.push_back(result);
          sizeBytes += *getSizeBytes(cast<ShapedType>(result.getType()));
        }
      }
      FailureOr<BytesList> list = device.compute(results, known);
      if (failed(list))
        return failure();
      for (auto [result, bytes] : llvm::zip_equal(results, *list))
        known[result] = bytes;
      for (Operation *step : left.take_front(count))
        if (failed(checkStep(step, known)))
          return failure();
      left = left.drop_front(count);
    }
    return success();
  }

  LogicalResult checkStep(Operation *step, const KnownValues &known) {
    FailureOr<BytesList> list = cpu.runStep(step, known);
    if (failed(list))
      return failure();
    for (auto [result, wanted] : llvm::zip_equal(getStepResults(step), *list)) {
      std::string difference =
          compare(result, known.at(result), wanted, !isControlFlow(step));
      if (difference.empty())
        continue;
      auto checkBody = [&](Block &inner, KnownValues &values) {
        return checkSteps(inner, values);
      };
      if (isControlFlow(step) &&
          failed(cpu.runControlFlow(step, known, checkBody)))
        return failure();
      names.print(step, "error",
                  "is the first op that differs from the CPU: " + difference);
      if (auto generic = dyn_cast<linalg::GenericOp>(step))
        searchScalars(generic, known);
      return failure();
    }
    return success();
  }

  /// Names the op within an elementwise body, where there is a choice.
  void searchScalars(linalg::GenericOp op, const KnownValues &known) {
    if (op.getNumResults() != 1 || op.getBody()->getOperations().size() <= 2 ||
        !LoopNest(op->getOpResult(0)).isElementwise())
      return;
    for (Operation &scalarOp : op.getBody()->without_terminator()) {
      for (Value scalar : scalarOp.getResults()) {
        // A part with an f64 result could need more than the whole does.
        if (scalar.getType().isF64() || scalarOp.getLoc() == op.getLoc())
          continue;
        Value stored = exposeScalar(op, scalar).getResult(0);
        FailureOr<BytesList> actual = device.compute(stored, known);
        FailureOr<BytesList> wanted = cpu.get(stored, known);
        if (failed(actual) || failed(wanted))
          return;
        std::string difference =
            compare(stored, actual->front(), wanted->front(), true);
        if (!difference.empty())
          return names.print(&scalarOp, "note",
                             "is the first in its body to do so: " +
                                 difference);
      }
    }
  }

  LogicalResult checkOutputs(Program &program) {
    FailureOr<BytesList> results = cpu.get(body.back().getOperands(), expected);
    if (failed(results) || failed(report(sizes.takeHiddenResults(*results))))
      return failure();
    auto check = [&](Value value, DenseI32ArrayAttr dims, const Twine &what,
                     Result<DenseValue> actual) {
      FailureOr<BytesList> wanted = cpu.get(value, expected);
      if (failed(report(actual)) || failed(wanted))
        return failure();
      std::string difference =
          compare(value, *actual, sizes.crop(value, dims, wanted->front()));
      if (difference.empty())
        return success();
      if (succeeded(searchDrift(value)))
        searchPrefixes(value);
      llvm::outs() << "note: " << escapeControls(what.str()) << " of '"
                   << escapeControls(program.entryName)
                   << "' differs: " << difference << "\n";
      return failure();
    };
    for (Operation &op : body) {
      if (auto store = dyn_cast<StoreOp>(op);
          store &&
          failed(check(store.getValue(), {}, "state " + store.getSymbol(),
                       program.read(store.getSymbol()))))
        return failure();
      if (auto expose = dyn_cast<ExposeOp>(op);
          expose && failed(check(expose.getValue(), attr::dims.get(expose),
                                 "value " + expose.getLabel(),
                                 program.read(expose.getLabel()))))
        return failure();
    }
    for (auto [index, value] : llvm::enumerate(body.back().getOperands()))
      if (!getHeldSizes(function.getResultAttrDict(index)) &&
          failed(check(value,
                       function.getResultAttrOfType<DenseI32ArrayAttr>(
                           index, attr::dims.name),
                       "result " + Twine(index), program.readResult(index))))
        return failure();
    return success();
  }

  /// Fails if the ops that passed one by one give a wrong `output` too.
  LogicalResult searchDrift(Value output) {
    FailureOr<BytesList> actual = cpu.get(output, stepwise);
    FailureOr<BytesList> wanted = cpu.get(output, expected);
    if (failed(actual) || failed(wanted))
      return failure();
    if (compare(output, actual->front(), wanted->front()).empty())
      return success();
    for (Operation *step : getSteps(body)) {
      for (Value result : getStepResults(step)) {
        std::string difference =
            compare(result, stepwise.at(result), expected.at(result));
        if (difference.empty())
          continue;
        names.print(step, "error",
                    "is the first op that differs from the CPU, though only "
                    "through the small errors of its operands: " +
                        difference);
        return failure();
      }
    }
    return success();
  }

  /// Runs the first `count` steps as a program, which returns what later ops
  /// would read. Gives the first difference among those values.
  FailureOr<std::string> runPrefix(ArrayRef<Operation *> steps, size_t count,
                                   StringRef planner) {
    Operation *last = steps[count - 1];
    SetVector<Value> live;
    for (Operation &op : body) {
      if (!last->isBeforeInBlock(&op) && !isa<StoreOp, ExposeOp>(op))
        continue;
      for (Value used : getUsedValues(&op))
        for (Value input : Subgraph(used, [&](Value value) {
                             return expected.contains(value);
                           }).inputs)
          if (!given.contains(input) &&
              !last->isBeforeInBlock(input.getDefiningOp()))
            live.insert(input);
    }
    FailureOr<BytesList> list =
        device.compute(live.getArrayRef(), given, planner);
    if (failed(list))
      return failure();
    for (auto [value, bytes] : llvm::zip_equal(live, *list))
      if (std::string difference = compare(value, bytes, expected.at(value));
          !difference.empty())
        return difference;
    return std::string();
  }

  void searchPrefixes(Value output) {
    SmallVector<Operation *> steps = getSteps(body);
    size_t right = 0, wrong = steps.size() + 1;
    std::string difference;
    while (wrong - right > 1) {
      size_t middle = (right + wrong) / 2;
      FailureOr<std::string> found = runPrefix(steps, middle, "best");
      if (failed(found))
        return;
      (found->empty() ? right : wrong) = middle;
      if (!found->empty())
        difference = *found;
    }
    if (difference.empty()) {
      Operation *writer = output.getDefiningOp();
      return names.print(writer ? writer : &body.back(), "error",
                         "gives a wrong value, but only in the whole program");
    }
    names.print(steps[wrong - 1], "error",
                "is right by itself, but is the first op that differs from "
                "the CPU when compiled with those before it: " +
                    difference);
    if (FailureOr<std::string> apart = runPrefix(steps, wrong, "none");
        succeeded(apart))
      llvm::outs() << (apart->empty()
                           ? "note: it is right with --planner=none, so the "
                             "reuse of memory is at fault\n"
                           : "note: it is wrong with --planner=none too, so "
                             "its fused kernel is at fault\n");
  }

  func::FuncOp function;
  Block &body;
  FunctionSizes sizes;
  const Device &device;
  const SourceNames &names;
  Interpreter cpu;
  std::optional<double> tolerance;
  double wholeTolerance = 0;
  /// The inputs and the state; then each step's results on the device, and on
  /// the CPU alone.
  KnownValues given, stepwise, expected;
};

/// The types are those in which the device computes.
LogicalResult runInputStage(ModuleOp module, const CompileOptions &options) {
  setTarget(module, options.target);
  PipelineOptions pipeline;
  pipeline.shapes = options.shapes;
  pipeline.bounds = options.bounds;
  pipeline.weights = options.weightPaths;
  PassManager manager(module.getContext());
  buildInputStage(manager, pipeline);
  return manager.run(module);
}

} // namespace

LogicalResult compareWithCpu(Options options) {
  Result<Device> device = Device::open(options.device);
  if (failed(report(device)))
    return failure();
  Result<Target> target = device->getTarget(options.target);
  if (failed(report(target)))
    return failure();
  options.compile.target = *target;
  FailureOr<Program> program = device->compile(options);
  if (failed(program))
    return failure();
  Result<BytesList> inputs = program->readInputs(options.inputPaths);
  if (failed(report(inputs)) || failed(report(program->call(*inputs))))
    return failure();
  options.compile.bounds =
      narrowBounds(options.compile.bounds, program->inputSizes);

  std::unique_ptr<MLIRContext> context = createContext(llvm::errs());
  OwningOpRef<ModuleOp> module =
      readModels(options.compile.inputPaths, *context);
  if (!module)
    return failure();
  SourceNames names(*module);
  if (failed(runInputStage(*module, options.compile)))
    return failure();
  auto function = module->lookupSymbol<func::FuncOp>(program->entryName);
  zeroUndefinedElements(function);
  return Checker(function, *device, names, options.tolerance)
      .run(*program, *inputs);
}

} // namespace snug::check
