//===- ConstantEvaluator.cpp - The bytes of any constant ------------------===//

#include "snug/Evaluate/ConstantEvaluator.h"

#include "CompileForHost.h"
#include "SmallFunctions.h"
#include "mlir/IR/IRMapping.h"
#include "snug/Analysis/Index/ElementIndex.h"
#include "snug/Dialect/ConstantBytes.h"
#include "snug/Dialect/MappedBytes.h"

using namespace mlir;
using namespace snug;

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
/// constants.
class RecipeFunction : public HostFunction {
public:
  RecipeFunction(ConstantOp constant, SymbolTable &symbols)
      : HostFunction(constant.getLoc(), constant.getType()), symbols(symbols) {}

  /// Null if the recipes form a cycle.
  Value inlineConstant(ConstantOp constant) {
    if (auto [known, isNew] = values.try_emplace(constant); !isNew)
      return known->second;
    if (!constant.hasRecipe()) {
      inputs.push_back(constant);
      return values[constant] = addInput(constant.getType());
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

  SmallVector<ConstantOp> inputs;

private:
  SymbolTable &symbols;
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
  Value value = recipe.inlineConstant(constant);
  if (!value)
    return refuse(constant) << "its recipe depends on itself";
  recipe.finish(value);

  currentStorage.assign(*getSizeBytes(constant.getTensorType()), 0);
  SmallVector<const void *> pointers = {currentStorage.data()};
  SmallVector<ArrayRef<char>> inputs;
  std::vector<std::vector<char>> storage(recipe.inputs.size());
  for (auto [input, inputStorage] : llvm::zip_equal(recipe.inputs, storage)) {
    FailureOr<ArrayRef<char>> bytes = read(input, inputStorage);
    if (failed(bytes))
      return failure();
    pointers.push_back(inputs.emplace_back(*bytes).data());
  }

  if (llvm::Error error = runIfSmall(recipe.getBody(), pointers)
                              ? llvm::Error::success()
                              : recipe.run(pointers, engines))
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
