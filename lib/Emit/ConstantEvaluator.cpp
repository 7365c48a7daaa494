//===- ConstantEvaluator.cpp - The bytes of any constant ------------------===//

#include "snug/Emit/ConstantEvaluator.h"

#include "CompileForHost.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "snug/Analysis/ElementIndex.h"
#include "snug/Dialect/ConstantBytes.h"

using namespace mlir;
using namespace snug;

static FailureOr<ArrayRef<char>> getStoredBytes(ConstantOp constant,
                                                std::vector<char> &storage) {
  if (auto bytes = getConstantBytes(constant.getValueAttr(), storage))
    return *bytes;
  return emitError(constant.getLoc())
         << "constant @" << constant.getSymName()
         << " has no data; export the model with its resources";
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
    resultValue = value;
    bufferization::MaterializeInDestinationOp::create(
        builder, Type(), value, destination,
        /*restrict=*/true, /*writable=*/true);
    func::ReturnOp::create(builder);
    function.setType(
        builder.getFunctionType(function.front().getArgumentTypes(), {}));
  }

  /// Whether the result is the bytes of the only input.
  bool onlyReshapes() const {
    Operation *op = resultValue.getDefiningOp();
    while (isReshape(op))
      op = op->getOperand(0).getDefiningOp();
    return inputs.size() == 1 && isa<bufferization::ToTensorOp>(op);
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
  Value resultValue;
};
} // namespace

ConstantEvaluator::ConstantEvaluator(ModuleOp module) : symbols(module) {}
ConstantEvaluator::~ConstantEvaluator() = default;

FailureOr<ArrayRef<char>> ConstantEvaluator::evaluate(ConstantOp constant) {
  RecipeFunction recipe(constant, symbols);
  auto refuse = [&](const Twine &cause) {
    return emitError(constant.getLoc())
           << "cannot evaluate constant @" << constant.getSymName() << ": "
           << cause;
  };
  if (!recipe.module)
    return refuse("its recipe depends on itself");
  if (recipe.onlyReshapes())
    return getStoredBytes(recipe.inputs.front(), result);

  result.assign(*getSizeBytes(constant.getTensorType()), 0);
  SmallVector<const char *> pointers = {result.data()};
  std::vector<std::vector<char>> storage(recipe.inputs.size());
  for (auto [input, inputStorage] : llvm::zip_equal(recipe.inputs, storage)) {
    FailureOr<ArrayRef<char>> bytes = getStoredBytes(input, inputStorage);
    if (failed(bytes))
      return failure();
    pointers.push_back(bytes->data());
  }

  std::string text;
  llvm::raw_string_ostream stream(text);
  recipe.module->print(stream);
  std::unique_ptr<ExecutionEngine> &engine = engines[text];
  if (!engine)
    engine = compileForHost(*recipe.module);
  if (!engine)
    return refuse("its recipe does not compile");

  SmallVector<void *> arguments(llvm::make_pointer_range(pointers));
  if (llvm::Error error = engine->invokePacked("recipe", arguments))
    return refuse(toString(std::move(error)));
  return ArrayRef(result);
}
