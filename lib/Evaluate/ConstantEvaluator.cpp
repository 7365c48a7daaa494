//===- ConstantEvaluator.cpp - The bytes of any constant ------------------===//

#include "snug/Evaluate/ConstantEvaluator.h"

#include "CompileForHost.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "snug/Analysis/ElementIndex.h"
#include "snug/Dialect/ConstantBytes.h"
#include "snug/Dialect/MappedBytes.h"

using namespace mlir;
using namespace snug;

/// Each takes memory, and a model may have a recipe for every weight.
constexpr size_t maxEngines = 16;

static InFlightDiagnostic refuse(ConstantOp constant) {
  return emitError(constant.getLoc())
         << "cannot evaluate constant @" << constant.getSymName() << ": ";
}

/// If the recipe only takes a run of another constant's elements: that one, and
/// where the run starts.
static std::optional<std::pair<StringRef, int64_t>>
matchRun(ConstantOp constant) {
  if (!constant.hasRecipe())
    return std::nullopt;
  Block &recipe = constant.getRecipe().front();
  Value result = recipe.getTerminator()->getOperand(0);
  IndexPool pool;
  Index index = addVariables(pool, getShape(result));
  std::optional<IndexExpr> position = tracePosition(result, index);
  if (!position || !llvm::hasSingleElement(recipe.getOps<LoadOp>()))
    return std::nullopt;
  IndexExpr start = *position - linearize(index, getShape(result));
  if (!start.isConstant())
    return std::nullopt;
  return std::pair((*recipe.getOps<LoadOp>().begin()).getSymbol(),
                   start.getConstant());
}

namespace {
/// A recipe, with those that it loads inlined, as a function of the stored
/// constants and of its destination, which comes first.
class RecipeFunction {
public:
  RecipeFunction(ConstantOp constant, SymbolTable &symbols)
      : module(ModuleOp::create(constant.getLoc())), symbols(symbols),
        builder(constant.getLoc(), constant.getContext()) {
    builder.getContext()
        ->loadDialect<bufferization::BufferizationDialect, func::FuncDialect>();
    builder.setInsertionPointToStart(module->getBody());
    function = func::FuncOp::create(builder, "recipe",
                                    builder.getFunctionType({}, {}));
    builder.setInsertionPointToStart(function.addEntryBlock());

    Value destination = addBuffer(constant);
    Value value = inlineConstant(constant);
    if (!value) {
      module = nullptr;
      return;
    }
    bufferization::MaterializeInDestinationOp::create(
        builder, Type(), value, destination,
        /*restrict=*/true, /*writable=*/true);
    func::ReturnOp::create(builder);
    function.setType(
        builder.getFunctionType(function.front().getArgumentTypes(), {}));
  }

  /// Null if the recipes form a cycle.
  OwningOpRef<ModuleOp> module;
  SmallVector<ConstantOp> inputs;

private:
  Value addBuffer(ConstantOp constant) {
    RankedTensorType type = constant.getTensorType();
    return function.front().addArgument(
        MemRefType::get(type.getShape(), type.getElementType()),
        constant.getLoc());
  }

  Value inlineConstant(ConstantOp constant) {
    if (auto [known, isNew] = values.try_emplace(constant); !isNew)
      return known->second;
    if (!constant.hasRecipe()) {
      inputs.push_back(constant);
      return values[constant] = bufferization::ToTensorOp::create(
                 builder, constant.getType(), addBuffer(constant),
                 /*restrict=*/true);
    }
    IRMapping mapping;
    Block &recipe = constant.getRecipe().front();
    for (Operation &op : recipe.without_terminator()) {
      auto load = dyn_cast<LoadOp>(op);
      if (!load)
        builder.clone(op, mapping);
      else if (Value loaded =
                   inlineConstant(symbols.lookup<ConstantOp>(load.getSymbol())))
        mapping.map(load.getResult(), loaded);
      else
        return nullptr;
    }
    return values[constant] =
               mapping.lookup(recipe.getTerminator()->getOperand(0));
  }

  SymbolTable &symbols;
  ImplicitLocOpBuilder builder;
  func::FuncOp function;
  DenseMap<Operation *, Value> values;
};
} // namespace

ConstantEvaluator::ConstantEvaluator(ModuleOp module,
                                     ConstantCallbacks callbacks)
    : symbols(module), callbacks(std::move(callbacks)) {}

ConstantEvaluator::~ConstantEvaluator() = default;

void ConstantEvaluator::getDependentDialects(DialectRegistry &registry) {
  getHostDialects(registry);
}

FailureOr<ArrayRef<char>> ConstantEvaluator::read(ConstantOp constant,
                                                  std::vector<char> &storage) {
  if (constant.getValue()) {
    if (auto bytes = getConstantBytes(constant.getValueAttr(), storage))
      return *bytes;
    return refuse(constant)
           << "it has no data; export the model with its resources";
  }
  auto callback = callbacks.find(*constant.getSource());
  if (callback == callbacks.end())
    return refuse(constant) << "no weights give " << constant.getSourceAttr();
  storage.assign(*getSizeBytes(constant.getTensorType()), 0);
  Status filled = callback->second(std::as_writable_bytes(std::span(storage)));
  if (!filled.ok())
    return refuse(constant) << "the callback for " << constant.getSourceAttr()
                            << " failed: " << filled.error().message;
  return ArrayRef(storage);
}

FailureOr<ArrayRef<char>> ConstantEvaluator::runRecipe(ConstantOp constant) {
  RecipeFunction recipe(constant, symbols);
  if (!recipe.module)
    return refuse(constant) << "its recipe depends on itself";

  currentStorage.assign(*getSizeBytes(constant.getTensorType()), 0);
  SmallVector<const char *> pointers = {currentStorage.data()};
  SmallVector<ArrayRef<char>> inputs;
  std::vector<std::vector<char>> storage(recipe.inputs.size());
  for (auto [input, inputStorage] : llvm::zip_equal(recipe.inputs, storage)) {
    FailureOr<ArrayRef<char>> bytes = read(input, inputStorage);
    if (failed(bytes))
      return failure();
    pointers.push_back(inputs.emplace_back(*bytes).data());
  }

  std::string text;
  llvm::raw_string_ostream stream(text);
  recipe.module->print(stream);
  if (engines.size() >= maxEngines && !engines.contains(text))
    engines.clear();
  std::unique_ptr<ExecutionEngine> &engine = engines[text];
  if (!engine)
    engine = compileForHost(*recipe.module);
  if (!engine)
    return refuse(constant) << "its recipe does not compile";
  SmallVector<void *> arguments(llvm::make_pointer_range(pointers));
  if (llvm::Error error = engine->invokePacked("recipe", arguments))
    return refuse(constant) << toString(std::move(error));
  for (ArrayRef<char> bytes : inputs)
    releasePages(constant.getContext(), bytes);
  return ArrayRef(currentStorage);
}

FailureOr<ArrayRef<char>> ConstantEvaluator::evaluate(ConstantOp constant) {
  releasePages(constant.getContext(), currentBytes);
  ConstantOp whole = constant;
  int64_t start = 0;
  DenseSet<Operation *> seen;
  while (auto run = matchRun(whole)) {
    if (!seen.insert(whole).second)
      return refuse(constant) << "its recipe depends on itself";
    whole = symbols.lookup<ConstantOp>(run->first);
    start += run->second;
  }
  if (whole != current) {
    current = nullptr;
    currentBytes = {};
    FailureOr<ArrayRef<char>> bytes =
        whole.hasRecipe() ? runRecipe(whole) : read(whole, currentStorage);
    if (failed(bytes))
      return failure();
    current = whole;
    currentBytes = *bytes;
  }
  RankedTensorType type = constant.getTensorType();
  return currentBytes.slice(start * getElementBytes(type.getElementType()),
                            *getSizeBytes(type));
}
