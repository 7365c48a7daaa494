//===- SpecializeShapes.cpp - Static entry points from dynamic ones -------===//
// Copies a function for each list of shapes, and carries those through its ops.
// Only arithmetic on sizes is folded, so that no weight is copied on the way.
//===----------------------------------------------------------------------===//

#include "PropagateShapes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Passes/Input.h"
#include "llvm/ADT/MapVector.h"

namespace snug {
#define GEN_PASS_DEF_SPECIALIZESHAPESPASS
#include "snug/Passes/Input.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

/// `main:1x8,1x8` for each entry point. The parser of list options has cut them
/// at the commas, unless they come from C++.
static SmallVector<std::string> joinRequests(ArrayRef<std::string> pieces) {
  SmallVector<std::string> requests;
  for (const std::string &piece : pieces) {
    if (requests.empty() || StringRef(piece).contains(':'))
      requests.push_back(piece);
    else
      requests.back() += "," + piece;
  }
  return requests;
}

static std::optional<SmallVector<int64_t>> parseShape(StringRef text) {
  SmallVector<int64_t> shape;
  if (text == "scalar")
    return shape;
  for (StringRef digits : llvm::split(text, 'x'))
    if (digits.getAsInteger(10, shape.emplace_back()) || shape.back() < 0)
      return std::nullopt;
  return shape;
}

/// The type of `argument` with the shape that `text` spells; null on an error.
static Type applyShape(BlockArgument argument, StringRef text) {
  auto refuse = [&] {
    return emitError(argument.getLoc(), "argument ")
           << argument.getArgNumber() << " has type " << argument.getType()
           << ", so it cannot be '" << text << "': ";
  };
  std::optional<SmallVector<int64_t>> shape = parseShape(text);
  auto type = dyn_cast<TensorType>(argument.getType());
  size_t rank = type && type.hasRank() ? type.getRank() : 0;
  if (!shape)
    refuse() << "a shape looks like 1x128, or is the word scalar";
  else if ((!type || type.hasRank()) && shape->size() != rank)
    refuse() << "its rank is " << rank << ", not " << shape->size();
  else if (!type)
    return argument.getType();
  else if (type.hasRank() &&
           failed(verifyCompatibleShape(type.getShape(), *shape)))
    refuse() << "a static dimension differs";
  else if (!getSizeBytes(RankedTensorType::get(
               *shape, IndexType::get(type.getContext()))))
    refuse() << "that is too large";
  else
    return type.clone(*shape);
  return {};
}

static FailureOr<SmallVector<Type>> getArgumentTypes(func::FuncOp function,
                                                     StringRef list) {
  SmallVector<StringRef> shapes;
  if (!list.empty())
    list.split(shapes, ',');
  SmallVector<BlockArgument> arguments(function.getArguments());
  if (shapes.size() != arguments.size())
    llvm::erase_if(arguments, [&](BlockArgument argument) {
      return function.getArgAttr(argument.getArgNumber(), weightAttrName) ||
             function.getArgAttr(argument.getArgNumber(), stateAttrName);
    });
  if (shapes.size() != arguments.size()) {
    InFlightDiagnostic error = emitError(function.getLoc(), "@")
                               << function.getSymName() << " needs "
                               << arguments.size() << " shapes";
    if (arguments.size() != function.getNumArguments())
      error << " (" << function.getNumArguments() << " with weights and state)";
    return error << ", not " << shapes.size();
  }

  SmallVector<Type> types(function.getArgumentTypes());
  for (auto [argument, shape] : llvm::zip_equal(arguments, shapes))
    types[argument.getArgNumber()] = applyShape(argument, shape.trim());
  if (llvm::is_contained(types, Type()))
    return failure();
  return types;
}

static bool hasDynamicType(Value value) { return isDynamic(value.getType()); }

static LogicalResult checkResults(func::FuncOp function) {
  Operation *terminator = function.front().getTerminator();
  for (OpOperand &result : terminator->getOpOperands()) {
    Value origin = result.get();
    if (!hasDynamicType(origin))
      continue;
    while (Operation *op = origin.getDefiningOp()) {
      auto earlier = llvm::find_if(op->getOperands(), hasDynamicType);
      if (earlier == op->operand_end())
        break;
      origin = *earlier;
    }
    InFlightDiagnostic error = emitError(terminator->getLoc(), "result ")
                               << result.getOperandNumber()
                               << " stays dynamic: " << result.get().getType();
    error.attachNote(origin.getLoc())
        << "this size does not follow from the shapes of the arguments";
    return error;
  }
  return success();
}

namespace {
struct SpecializeShapesPass
    : snug::impl::SpecializeShapesPassBase<SpecializeShapesPass> {
  using Base::Base;

  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    llvm::MapVector<func::FuncOp, SmallVector<func::FuncOp>> copies;
    bool isValid = true;
    for (const std::string &request : joinRequests(*shapes)) {
      // Every message says which request it is about.
      ScopedDiagnosticHandler label(&getContext(), [&](Diagnostic &diagnostic) {
        diagnostic << " (with shapes " << Twine(request) << ")";
        return failure();
      });
      auto [name, list] = StringRef(request).rsplit(':');
      func::FuncOp function = findEntry(name, symbols);
      func::FuncOp copy =
          function ? specialize(function, list, symbols) : nullptr;
      isValid &= copy != nullptr;
      copies[function].push_back(copy);
    }
    if (!isValid)
      return signalPassFailure();
    for (auto &[function, entries] : copies)
      if (failed(replace(function, entries, symbols)))
        return signalPassFailure();
  }

  func::FuncOp findEntry(StringRef name, SymbolTable &symbols) {
    SmallVector<StringRef> names;
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (function.isPublic())
        names.push_back(function.getSymName());
    if (llvm::is_contained(names, name))
      return symbols.lookup<func::FuncOp>(name);
    emitError(UnknownLoc::get(&getContext()), "there is no entry point '")
        << name << "'; there are: " << llvm::join(names, ", ");
    return nullptr;
  }

  static func::FuncOp specialize(func::FuncOp function, StringRef list,
                                 SymbolTable &symbols) {
    FailureOr<SmallVector<Type>> types = getArgumentTypes(function, list);
    if (failed(types))
      return nullptr;
    func::FuncOp copy = cloneWithShapes(function, *types, symbols);
    return copy && succeeded(checkResults(copy)) ? copy : nullptr;
  }

  /// Gives `name` to nothing: a private symbol that has it is renamed.
  LogicalResult vacate(StringRef name, SymbolTable &symbols) {
    Operation *holder = symbols.lookup(name);
    if (!holder)
      return success();
    auto function = dyn_cast<func::FuncOp>(holder);
    if (!function || function.isPublic())
      return emitError(holder->getLoc(), "the name @")
             << name << " is needed for a static entry point";
    std::string spare = name.str();
    do
      spare += ".private";
    while (symbols.lookup(spare));
    return symbols.rename(holder, spare);
  }

  LogicalResult replace(func::FuncOp function, ArrayRef<func::FuncOp> entries,
                        SymbolTable &symbols) {
    std::string stem = function.getSymName().str();
    function.setPrivate();
    if (function.symbolKnownUseEmpty(getOperation()))
      symbols.erase(function);
    for (size_t index = 0; index < entries.size(); ++index) {
      func::FuncOp entry = entries[index];
      std::string name =
          entries.size() == 1 ? stem : stem + "_" + std::to_string(index);
      if (entry.getSymName() != name && (failed(vacate(name, symbols)) ||
                                         failed(symbols.rename(entry, name))))
        return failure();
      entry.setPublic();
    }
    return success();
  }
};
} // namespace
