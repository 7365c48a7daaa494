//===- Declarations.cpp - Names, globals and signatures as C has them -----===//

#include "LowerToEmitC.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace snug;

constexpr StringLiteral aliasingPrefix = "snug_any_";

InFlightDiagnostic snug::refuseForC(Location location) {
  return emitError(location, "cannot lower to C: ");
}

std::string snug::getCTypeName(Type type) {
  auto integer = dyn_cast<IntegerType>(type);
  if (integer && llvm::is_contained({8U, 16U, 32U, 64U}, integer.getWidth()))
    return llvm::formatv("{0}int{1}_t", integer.isUnsigned() ? "u" : "",
                         integer.getWidth());
  if (type.isSignlessInteger(1))
    return "bool";
  return TypeSwitch<Type, std::string>(type)
      .Case([](IndexType) { return "ptrdiff_t"; })
      .Case([](Float16Type) { return "_Float16"; })
      .Case([](Float32Type) { return "float"; })
      .Case([](Float64Type) { return "double"; })
      .Default(std::string());
}

std::string snug::getAliasingTypeName(Type element) {
  return llvm::formatv("{0}{1}", aliasingPrefix, element);
}

static bool isIdentifierCharacter(char character) {
  return llvm::isAlnum(character) || character == '_';
}

static bool isIdentifier(StringRef name) {
  constexpr StringLiteral keywords =
      " alignas alignof auto bool break case char const continue default do"
      " double else enum extern false float for goto if inline int long"
      " register restrict return short signed sizeof static struct switch true"
      " typedef union unsigned void volatile while ";
  return !name.empty() && !llvm::isDigit(name.front()) &&
         llvm::all_of(name, isIdentifierCharacter) &&
         !keywords.contains((" " + name + " ").str());
}

LogicalResult snug::nameForC(ModuleOp module) {
  llvm::StringSet<> taken;
  SmallVector<SymbolOpInterface> locals;
  for (auto symbol : module.getOps<SymbolOpInterface>()) {
    auto global = dyn_cast<memref::GlobalOp>(*symbol);
    if (symbol.isPrivate() &&
        !(global ? global.isExternal() : symbol.isDeclaration()))
      locals.push_back(symbol);
    else if (isIdentifier(symbol.getName()))
      taken.insert(symbol.getName());
    else
      return refuseForC(symbol.getLoc())
             << symbol.getNameAttr()
             << " is linked by name, and is no identifier";
  }

  DenseMap<StringAttr, StringAttr> newNames;
  for (SymbolOpInterface symbol : locals) {
    // The prefix keeps it apart from keywords, variables and the C library.
    std::string name = "snug_" + symbol.getName().ltrim('_').str();
    std::ranges::replace_if(name, std::not_fn(isIdentifierCharacter), '_');
    // The typedefs start likewise, but none ends so.
    if (StringRef(name).starts_with(aliasingPrefix))
      name += '_';
    while (!taken.insert(name).second)
      name += "_" + std::to_string(taken.size());
    auto newName = StringAttr::get(module.getContext(), name);
    newNames[symbol.getNameAttr()] = newName;
    symbol.setName(newName);
  }
  module.walk([&](Operation *op) {
    if (auto call = dyn_cast<func::CallOp>(op)) {
      if (StringAttr name = newNames.lookup(call.getCalleeAttr().getAttr()))
        call.setCallee(name);
    } else if (auto read = dyn_cast<memref::GetGlobalOp>(op)) {
      if (StringAttr name = newNames.lookup(read.getNameAttr().getAttr()))
        read.setName(name);
    }
  });
  return success();
}

/// Null where C's zeros serve.
static FailureOr<Attribute> getInitializer(memref::GlobalOp global) {
  auto value = dyn_cast_if_present<ElementsAttr>(global.getInitialValueAttr());
  if (!value || value.empty())
    return Attribute();
  auto dense = dyn_cast<DenseElementsAttr>(value);
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value)) {
    bool isSplat = false;
    if (!resource.getElementType().isInteger(1) &&
        DenseElementsAttr::isValidRawBuffer(resource.getType(),
                                            resource.getData(), isSplat))
      dense = DenseElementsAttr::getFromRawBuffer(resource.getType(),
                                                  resource.getData());
  }
  if (!dense)
    return refuseForC(global.getLoc()) << "the global has no dense data";
  if (!global.getConstant() &&
      llvm::all_of(dense.getRawData(), [](char byte) { return byte == 0; }))
    return Attribute();
  if (!dense.getElementType().isIndex())
    return Attribute(dense.reshape(dense.getType().clone({dense.size()})));
  auto numbers = llvm::map_range(dense.getValues<int64_t>(), [](int64_t index) {
    return std::to_string(index);
  });
  return Attribute(emitc::OpaqueAttr::get(
      global.getContext(), "{" + llvm::join(numbers, ", ") + "}"));
}

LogicalResult snug::lowerGlobals(ModuleOp module) {
  auto builder = OpBuilder::atBlockBegin(module.getBody());
  DenseMap<StringAttr, emitc::ArrayType> types;
  for (auto global : llvm::to_vector(module.getOps<memref::GlobalOp>())) {
    MemRefType type = global.getType();
    Type element = type.getElementType();
    if (getCTypeName(element).empty() || !type.getLayout().isIdentity())
      return refuseForC(global.getLoc()) << "it has no array like " << type;
    FailureOr<Attribute> initializer = getInitializer(global);
    if (failed(initializer))
      return failure();
    auto array = emitc::ArrayType::get(
        std::max<int64_t>(type.getNumElements(), 1),
        element.isIndex() ? emitc::PtrDiffTType::get(type.getContext())
                          : element);
    types[global.getSymNameAttr()] = array;
    // C refuses an alignment below the element's own.
    if (uint64_t alignmentBytes = global.getAlignment().value_or(0);
        !global.isExternal() && (alignmentBytes > 0 || element.isInteger(8)))
      emitc::VerbatimOp::create(
          builder, global.getLoc(),
          llvm::formatv("alignas({0})", std::max<uint64_t>(alignmentBytes, 8))
              .str());
    emitc::GlobalOp::create(
        builder, global.getLoc(), global.getSymName(), array, *initializer,
        global.isExternal(), global.isPrivate() && !global.isExternal(),
        global.getConstant() && (*initializer || global.isExternal()));
    if (builder.getInsertionPoint() == global->getIterator())
      builder.setInsertionPointAfter(global);
    global.erase();
  }
  // Lowering the memrefs turns each of these casts into a pointer.
  module.walk([&](memref::GetGlobalOp read) {
    IRRewriter rewriter(read);
    Value array = emitc::GetGlobalOp::create(
        rewriter, read.getLoc(), types.at(read.getNameAttr().getAttr()),
        read.getName());
    rewriter.replaceOpWithNewOp<UnrealizedConversionCastOp>(
        read, read.getType(), array);
  });
  return success();
}

static Type getStoredType(Type type) {
  return type.isIndex() ? emitc::PtrDiffTType::get(type.getContext()) : type;
}

static Value castIfNeeded(ImplicitLocOpBuilder &builder, Type type,
                          Value value) {
  return value.getType() == type ? value
                                 : emitc::CastOp::create(builder, type, value);
}

static void storeResults(func::FuncOp function) {
  SmallVector<Type> inputs(function.getArgumentTypes());
  for (auto [position, type] : llvm::enumerate(function.getResultTypes())) {
    Type stored = getStoredType(type);
    inputs.push_back(emitc::PointerType::get(stored));
    if (function.isExternal())
      continue;
    Operation *exit = function.front().getTerminator();
    ImplicitLocOpBuilder builder(exit->getLoc(), exit);
    Value place = emitc::DereferenceOp::create(
        builder, emitc::LValueType::get(stored),
        function.front().addArgument(inputs.back(), function.getLoc()));
    emitc::AssignOp::create(
        builder, place,
        castIfNeeded(builder, stored, exit->getOperand(position)));
  }
  if (!function.isExternal())
    function.front().getTerminator()->setOperands({});
  function.setType(FunctionType::get(function.getContext(), inputs, {}));
}

static void loadResults(func::CallOp call) {
  ImplicitLocOpBuilder builder(call.getLoc(), call);
  SmallVector<Value> operands(call.getOperands()), places;
  for (Type type : call.getResultTypes()) {
    Type stored = getStoredType(type);
    places.push_back(emitc::VariableOp::create(
        builder, emitc::LValueType::get(stored),
        emitc::OpaqueAttr::get(call.getContext(), "")));
    operands.push_back(emitc::AddressOfOp::create(
        builder, emitc::PointerType::get(stored), places.back()));
  }
  func::CallOp::create(builder, call.getCallee(), TypeRange(), operands);
  for (auto [result, place] : llvm::zip(call.getResults(), places))
    result.replaceAllUsesWith(
        castIfNeeded(builder, result.getType(),
                     emitc::LoadOp::create(
                         builder, getStoredType(result.getType()), place)));
  call.erase();
}

void snug::returnThroughPointers(ModuleOp module) {
  module.walk([](Operation *op) {
    if (auto call = dyn_cast<func::CallOp>(op); call && op->getNumResults() > 1)
      loadResults(call);
    else if (auto function = dyn_cast<func::FuncOp>(op);
             function && function.getNumResults() > 1)
      storeResults(function);
  });
}

void snug::declareForC(ModuleOp module, ArrayRef<Type> elements) {
  auto builder =
      ImplicitLocOpBuilder::atBlockBegin(module.getLoc(), module.getBody());
  SetVector<StringRef> headers(
      llvm::from_range, ArrayRef<StringRef>{"math.h", "stdalign.h", "stdbool.h",
                                            "stddef.h", "stdint.h"});
  module.walk([&](emitc::CallOpaqueOp call) {
    if (call.getCallee() == "assert")
      headers.insert("assert.h");
    if (call.getCallee() == "aligned_alloc" || call.getCallee() == "free")
      headers.insert("stdlib.h");
  });
  for (StringRef header : headers)
    emitc::IncludeOp::create(builder, header, /*is_standard_include=*/true);
  // MSVC has no such attribute, and draws nothing from types.
  emitc::VerbatimOp::create(
      builder, "#if defined(_MSC_VER) && !defined(__clang__)\n"
               "#define SNUG_MAY_ALIAS\n"
               "#else\n"
               "#define SNUG_MAY_ALIAS __attribute__((__may_alias__))\n"
               "#endif");
  for (Type element : elements)
    emitc::VerbatimOp::create(builder,
                              llvm::formatv("typedef {0} SNUG_MAY_ALIAS {1};",
                                            getCTypeName(element),
                                            getAliasingTypeName(element))
                                  .str());

  for (auto function : llvm::to_vector(module.getOps<emitc::FuncOp>())) {
    if (!function.isExternal())
      emitc::DeclareFuncOp::create(builder, function.getSymName());
    else if (builder.getInsertionPoint() == function->getIterator())
      builder.setInsertionPointAfter(function);
    else
      function->moveBefore(module.getBody(), builder.getInsertionPoint());
  }
}
