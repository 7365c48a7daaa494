//===- SpecializeShapes.cpp - Static entry points from dynamic ones -------===//
// Copies a function for each list of shapes, and carries those through its ops.
// Only arithmetic on sizes is folded, so that no weight is copied on the way.
//===----------------------------------------------------------------------===//

#include "PropagateShapes.h"

#include "DynamicShapes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "snug/Dialect/Annotations.h"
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

namespace {
struct RequestedShape {
  SmallVector<int64_t> sizes;
  /// For each dimension; empty unless it stays dynamic.
  SmallVector<StringRef> names;
};

struct RequestedArgument {
  Type type;
  /// Its `snug.shape`, if any dimension has a name.
  ArrayAttr names;
};
} // namespace

static std::optional<RequestedShape> parseShape(StringRef text) {
  RequestedShape shape;
  if (text == "scalar")
    return shape;
  do {
    int64_t &size = shape.sizes.emplace_back(ShapedType::kDynamic);
    StringRef &name = shape.names.emplace_back();
    if (text.consume_front("{")) {
      name = text.take_until([](char letter) { return letter == '}'; });
      text = text.drop_front(name.size());
      if (name.empty() || !text.consume_front("}"))
        return std::nullopt;
    } else if (text.consumeInteger(10, size) || size < 0) {
      return std::nullopt;
    }
  } while (text.consume_front("x"));
  return text.empty() ? std::optional(shape) : std::nullopt;
}

/// `argument` with the shape that `text` spells; no type on an error.
static RequestedArgument applyShape(BlockArgument argument, StringRef text) {
  auto refuse = [&] {
    return emitError(argument.getLoc(), "argument ")
           << argument.getArgNumber() << " has type " << argument.getType()
           << ", so it cannot be '" << text << "': ";
  };
  std::optional<RequestedShape> shape = parseShape(text);
  auto type = dyn_cast<TensorType>(argument.getType());
  size_t rank = type && type.hasRank() ? type.getRank() : 0;
  auto keepsStaticSizes = [&] {
    return llvm::equal(type.getShape(), shape->sizes,
                       [](int64_t old, int64_t size) {
                         return ShapedType::isDynamic(old) || old == size;
                       });
  };
  Builder builder(argument.getContext());
  if (!shape)
    refuse() << "a shape looks like 1x128 or 1x{n}, or is the word scalar";
  else if ((!type || type.hasRank()) && shape->sizes.size() != rank)
    refuse() << "its rank is " << rank << ", not " << shape->sizes.size();
  else if (!type)
    return {argument.getType()};
  else if (type.hasRank() && !keepsStaticSizes())
    refuse() << "a static dimension differs";
  else if (ShapedType::isDynamicShape(shape->sizes))
    return {type.clone(shape->sizes), builder.getStrArrayAttr(shape->names)};
  else if (!getSizeBytes(
               RankedTensorType::get(shape->sizes, builder.getIndexType())))
    refuse() << "that is too large";
  else
    return {type.clone(shape->sizes)};
  return {};
}

static FailureOr<SmallVector<RequestedArgument>>
getArguments(func::FuncOp function, StringRef list) {
  SmallVector<StringRef> shapes;
  if (!list.empty())
    list.split(shapes, ',');
  SmallVector<BlockArgument> arguments(function.getArguments());
  if (shapes.size() != arguments.size())
    llvm::erase_if(arguments, [&](BlockArgument argument) {
      return !isGivenByCaller(function, argument.getArgNumber());
    });
  if (shapes.size() != arguments.size()) {
    InFlightDiagnostic error = emitError(function.getLoc(), "@")
                               << function.getSymName() << " needs "
                               << arguments.size() << " shapes";
    if (arguments.size() != function.getNumArguments())
      error << " (" << function.getNumArguments() << " with weights and state)";
    return error << ", not " << shapes.size();
  }

  auto requested =
      llvm::map_to_vector(function.getArgumentTypes(),
                          [](Type type) { return RequestedArgument{type}; });
  for (auto [argument, shape] : llvm::zip_equal(arguments, shapes))
    requested[argument.getArgNumber()] = applyShape(argument, shape.trim());
  if (!llvm::all_of(requested, std::mem_fn(&RequestedArgument::type)))
    return failure();
  return requested;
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
    auto arguments = getArguments(function, list);
    if (failed(arguments))
      return nullptr;
    func::FuncOp copy = cloneWithShapes(
        function,
        llvm::map_to_vector(*arguments, std::mem_fn(&RequestedArgument::type)),
        symbols);
    for (auto [position, argument] : llvm::enumerate(*arguments))
      if (copy && argument.names)
        copy.setArgAttr(position, attr::shape, argument.names);
    return copy;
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
