//===- ImportSymbols.cpp - Symbols for globals, arguments, constants ------===//

#include "ImportSteps.h"

#include "WrapScalars.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/Snug.h"

using namespace mlir;
using namespace snug;

/// Loads go first in their function, where every use can see them.
static OpBuilder atStartOf(func::FuncOp function) {
  return OpBuilder::atBlockBegin(&function.front());
}

static Value loadSymbol(OpBuilder &builder, Location location,
                        SymbolOpInterface symbol, Type type) {
  return unwrapScalar(builder,
                      LoadOp::create(builder, location, getWrappedType(type),
                                     symbol.getName(),
                                     /*is_state=*/isa<StateOp>(symbol)),
                      type);
}

static ConstantOp createWeight(Location location, StringAttr name, Type type) {
  OpBuilder builder(location.getContext());
  auto weight = ConstantOp::create(builder, location, name.getValue(),
                                   getWrappedType(type));
  weight.setSourceAttr(name);
  return weight;
}

//===----------------------------------------------------------------------===//
// Globals
//===----------------------------------------------------------------------===//

/// The value of `global` as a tensor: null if it has none, and a failure if
/// the global is of no use to us.
static FailureOr<ElementsAttr> getInitialValue(ml_program::GlobalOp global) {
  Type type = global.getType();
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!(tensor ? tensor.hasStaticShape() : type.isIntOrIndexOrFloat()))
    return failure();
  Attribute value = global.getValueAttr();
  if (!value || isa<ml_program::ExternAttr>(value))
    return ElementsAttr();
  if (!isa<IntegerAttr, FloatAttr, DenseIntOrFPElementsAttr,
           DenseResourceElementsAttr>(value) ||
      cast<TypedAttr>(value).getType() != type)
    return failure();
  return cast<ElementsAttr>(
      tensor ? value
             : DenseElementsAttr::get(getWrappedType(type), ArrayRef(value)));
}

/// `symbol` is null for an immutable global that has a value.
static void replaceAccess(Operation *access, ml_program::GlobalOp global,
                          SymbolOpInterface symbol) {
  OpBuilder builder(access);
  if (auto store = dyn_cast<ml_program::GlobalStoreOp>(access))
    StoreOp::create(builder, store.getLoc(), symbol.getName(),
                    wrapScalar(builder, store.getValue()));
  else if (symbol)
    access->getResult(0).replaceAllUsesWith(
        loadSymbol(builder, access->getLoc(), symbol, global.getType()));
  else
    access->replaceAllUsesWith(arith::ConstantOp::create(
        builder, global.getLoc(), cast<TypedAttr>(global.getValueAttr())));
  access->erase();
}

void snug::importGlobals(ModuleOp module) {
  SymbolTableCollection tables;
  SymbolUserMap users(tables, module);
  for (auto global :
       llvm::make_early_inc_range(module.getOps<ml_program::GlobalOp>())) {
    FailureOr<ElementsAttr> value = getInitialValue(global);
    // What is left is reported where it is used.
    if (!users.useEmpty(global) &&
        (failed(value) ||
         !llvm::all_of(
             users.getUsers(global),
             llvm::IsaPred<ml_program::GlobalLoadOp, ml_program::GlobalStoreOp,
                           ml_program::GlobalLoadConstOp>)))
      continue;
    OpBuilder builder(global);
    SymbolOpInterface symbol;
    if (succeeded(value) && global.getIsMutable())
      symbol = StateOp::create(builder, global.getLoc(), global.getSymName(),
                               getWrappedType(global.getType()), *value);
    else if (succeeded(value) && !*value)
      symbol = cast<SymbolOpInterface>(builder.insert(createWeight(
          global.getLoc(), global.getSymNameAttr(), global.getType())));
    for (Operation *access : users.getUsers(global))
      replaceAccess(access, global, symbol);
    global.erase();
  }
}

//===----------------------------------------------------------------------===//
// Arguments and results
//===----------------------------------------------------------------------===//

namespace {

class SignatureImporter {
public:
  explicit SignatureImporter(ModuleOp module) : symbols(module) {
    for (auto constant : module.getOps<ConstantOp>())
      if (constant.getSource())
        weights[{constant.getSourceAttr(), constant.getType()}] = constant;
  }

  void importArguments(func::FuncOp function) {
    OpBuilder builder = atStartOf(function);
    llvm::BitVector imported(function.getNumArguments());
    for (BlockArgument argument : function.getArguments()) {
      NamedAttrList attributes =
          function.getArgAttrDict(argument.getArgNumber());
      Attribute weight = attributes.get(weightAttrName);
      Attribute state = attributes.get(stateAttrName);
      if (!weight && !state)
        continue;
      Location location = argument.getLoc();
      SymbolOpInterface symbol;
      if (weight && state)
        refuse(location) << "an argument cannot be both a weight and a state";
      else if (weight)
        symbol = getWeight(weight, argument, function);
      else
        symbol = getState(state, location, argument.getType(), function);
      if (!symbol)
        continue;
      if (state && attributes.get(attr::isUnsigned.name))
        attr::isUnsigned.mark(symbol);
      argument.replaceAllUsesWith(
          loadSymbol(builder, location, symbol, argument.getType()));
      imported.set(argument.getArgNumber());
    }
    (void)function.eraseArguments(imported);
  }

  void importResults(func::FuncOp function) {
    Operation *terminator = function.front().getTerminator();
    Location location = terminator->getLoc();
    OpBuilder builder(terminator);
    llvm::BitVector imported(function.getNumResults());
    DenseSet<Attribute> names;
    for (auto [position, value] : llvm::enumerate(terminator->getOperands())) {
      Attribute name = function.getResultAttr(position, stateAttrName);
      if (!name)
        continue;
      if (!names.insert(name).second) {
        refuse(location) << "two results are the new value of state " << name;
      } else if (StateOp state =
                     getState(name, location, value.getType(), function)) {
        StoreOp::create(builder, location, state.getSymName(),
                        wrapScalar(builder, value));
        if (function.getResultAttr(position, attr::isUnsigned.name))
          attr::isUnsigned.mark(state);
      }
      imported.set(position);
    }
    terminator->eraseOperands(imported);
    (void)function.eraseResults(imported);
  }

  bool hasFailed = false;

private:
  InFlightDiagnostic refuse(Location location) {
    hasFailed = true;
    return emitError(location);
  }

  ConstantOp getWeight(Attribute value, Value argument, func::FuncOp user) {
    auto name = cast<StringAttr>(value);
    ConstantOp &weight = weights[{name, getWrappedType(argument.getType())}];
    if (!weight) {
      weight = createWeight(argument.getLoc(), name, argument.getType());
      symbols.insert(weight, user->getIterator());
    }
    return weight;
  }

  StateOp getState(Attribute value, Location location, Type type,
                   func::FuncOp user) {
    auto name = cast<StringAttr>(value);
    Operation *known = symbols.lookup(name);
    auto state = dyn_cast_if_present<StateOp>(known);
    if (state && state.getType() == getWrappedType(type))
      return state;
    // Callers know a state by its symbol, so it is the constant that yields.
    if (known && (!isa<ConstantOp>(known) ||
                  failed(symbols.renameToUnique(known, {&symbols})))) {
      InFlightDiagnostic diagnostic = refuse(location);
      diagnostic << "state " << name;
      if (state)
        diagnostic << " has type " << type << " here, but " << state.getType()
                   << " elsewhere";
      else
        diagnostic << " has the name of a function";
      diagnostic.attachNote(known->getLoc()) << "the other one is here";
      return nullptr;
    }
    OpBuilder builder(name.getContext());
    state = StateOp::create(builder, location, name.getValue(),
                            getWrappedType(type), ElementsAttr());
    symbols.insert(state, user->getIterator());
    return state;
  }

  SymbolTable symbols;
  DenseMap<std::pair<Attribute, Type>, ConstantOp> weights;
};

} // namespace

LogicalResult snug::importSignatures(ModuleOp module) {
  SignatureImporter importer(module);
  for (auto function : module.getOps<func::FuncOp>()) {
    importer.importArguments(function);
    importer.importResults(function);
  }
  return failure(importer.hasFailed);
}

//===----------------------------------------------------------------------===//
// Dense constants
//===----------------------------------------------------------------------===//

void snug::hideConstants(ModuleOp module,
                         function_ref<bool(ShapedType)> staysVisible) {
  SymbolTable symbols(module);
  DenseMap<Attribute, ConstantOp> hidden;
  for (auto function : module.getOps<func::FuncOp>()) {
    SmallVector<std::pair<Operation *, DenseIntOrFPElementsAttr>> found;
    function.walk([&](Operation *op) {
      DenseIntOrFPElementsAttr value;
      if (isa<arith::ConstantOp, tosa::ConstOp>(op) &&
          op->getParentWithTrait<OpTrait::IsIsolatedFromAbove>() == function &&
          matchPattern(op, m_Constant(&value)) && !value.isSplat() &&
          !value.empty() && isa<RankedTensorType>(value.getType()) &&
          value.getType() == op->getResult(0).getType() &&
          !staysVisible(value.getType()))
        found.emplace_back(op, value);
    });
    for (auto [op, value] : llvm::reverse(found)) {
      ConstantOp &constant = hidden[value];
      if (!constant) {
        OpBuilder detached(module.getContext());
        constant =
            ConstantOp::create(detached, op->getLoc(), "constant",
                               cast<RankedTensorType>(value.getType()), value);
        symbols.insert(constant, function->getIterator());
      }
      OpBuilder builder = atStartOf(function);
      op->getResult(0).replaceAllUsesWith(
          loadSymbol(builder, op->getLoc(), constant, value.getType()));
      op->erase();
    }
  }
}
