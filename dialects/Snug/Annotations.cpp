//===- Annotations.cpp - Verify the snug.* attributes ---------------------===//
// To ignore a misspelt or misplaced attribute would change what a program
// means, so each is an error.
//===----------------------------------------------------------------------===//

#include "snug/Dialect/Annotations.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "snug/Dialect/SizeAttributes.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Format/Sizes.h"

using namespace mlir;
using namespace snug;

namespace {
struct ValueRule {
  bool (*accepts)(Attribute);
  /// Continues "needs".
  StringLiteral description;
};

struct AnnotationRule {
  StringLiteral name;
  ValueRule value;
  /// The name of the only op that takes it; empty for any.
  StringRef owner;
};
} // namespace

template <typename... Types>
static bool isAttributeOf(Attribute value) {
  return isa<Types...>(value);
}

template <typename... Types>
static bool isArrayOf(Attribute value) {
  auto items = dyn_cast<ArrayAttr>(value);
  return items && llvm::all_of(items, llvm::IsaPred<Types...>);
}

static bool isName(Attribute value) {
  return isa<StringAttr>(value) && !cast<StringAttr>(value).empty();
}

static bool isSet(Attribute value) {
  return isa<UnitAttr>(value) ||
         value == BoolAttr::get(value.getContext(), true);
}

static bool isCount(Attribute value) {
  auto count = dyn_cast<IntegerAttr>(value);
  return count && count.getValue().isNonNegative() &&
         count.getValue().getActiveBits() < 64;
}

static bool isGrid(Attribute value) {
  auto counts = dyn_cast<DenseI32ArrayAttr>(value);
  return counts && counts.size() == 3 &&
         *llvm::min_element(counts.asArrayRef()) > 0;
}

static bool isSizeList(Attribute value) {
  if (!isArrayOf<SizeAttr>(value))
    return false;
  return llvm::all_of(llvm::enumerate(cast<ArrayAttr>(value)), [](auto item) {
    format::Size size = convertToSize(cast<SizeAttr>(item.value()));
    return !hasOperands(size) || std::max(size.left, size.right) < item.index();
  });
}

static bool isStaticFloatTensor(Attribute value) {
  auto type = dyn_cast<TypeAttr>(value);
  auto tensor = type ? dyn_cast<RankedTensorType>(type.getValue()) : nullptr;
  return tensor && tensor.hasStaticShape() && tensor.getElementType().isFloat();
}

constexpr ValueRule positionsRule{isAttributeOf<DenseI32ArrayAttr>,
                                  "an array of i32"};
constexpr ValueRule nameRule{isName, "a name, as a string"};
constexpr ValueRule markRule{isSet, "no value"};
constexpr ValueRule countRule{isCount, "an integer that is not negative"};
constexpr StringLiteral moduleName = ModuleOp::getOperationName();
constexpr StringLiteral loweredKernelName = "spirv.module";

constexpr AnnotationRule argumentRules[] = {
    {stateAttrName, nameRule},
    {attr::tensorName, nameRule},
    {attr::isUnsigned.name, markRule},
    {attr::dims.name, positionsRule},
    {attr::holdsSizes, positionsRule},
    {attr::shape, {isArrayOf<StringAttr>, "a list of names"}},
    {weightAttrName, nameRule},
    {donateAttrName,
     {isAttributeOf<UnitAttr, IntegerAttr>, "true, false or no value"}}};
constexpr ArrayRef<AnnotationRule> resultRules(argumentRules, 5);

// Released IR has dictionaries for the target, and for what the report shows.
constexpr AnnotationRule opRules[] = {
    {exposeAttrName, nameRule},
    {attr::target.name,
     {isAttributeOf<TargetAttr, DictionaryAttr>, "a #snug.target"}},
    {attr::frozen.name, {isArrayOf<StringAttr>, "a list of names"}, moduleName},
    {attr::budget.name,
     {isArrayOf<BudgetStepAttr, DictionaryAttr>, "a list of #snug.budget_step"},
     moduleName},
    {attr::lookahead.name, countRule, moduleName},
    {attr::compression.name,
     {isAttributeOf<CompressionAttr, DictionaryAttr>, "a #snug.compression"},
     moduleName},
    {attr::stateCompression.name,
     {isAttributeOf<CompressionAttr>, "a #snug.compression"},
     moduleName},
    {attr::encodes.name,
     {isStaticFloatTensor, "the type of a static tensor of floats"},
     StateOp::getOperationName()},
    {attr::exactF64.name, markRule, func::FuncOp::getOperationName()},
    {attr::sizes.name,
     {isSizeList, "a list of #snug.size, each after its operands"},
     func::FuncOp::getOperationName()},
    {attr::sizeChecks.name,
     {isArrayOf<SizeCheckAttr>, "a list of #snug.size_check"},
     func::FuncOp::getOperationName()},
    {attr::dims.name, positionsRule, ExposeOp::getOperationName()},
    {attr::streamed.name, markRule, ConstantOp::getOperationName()},
    {attr::unfolded.name,
     {isAttributeOf<StringAttr>, "a string"},
     ConstantOp::getOperationName()},
    {attr::accumulates.name, markRule, DispatchOp::getOperationName()},
    {attr::config.name,
     {isAttributeOf<ConfigAttr>, "a #snug.config"},
     KernelOp::getOperationName()},
    {attr::workgroups.name, {isGrid, "three positive i32"}, loweredKernelName},
    {attr::invocations.name, countRule, loweredKernelName},
    {attr::sharedBytes.name, countRule, loweredKernelName},
    {attr::work.name, countRule, loweredKernelName},
    {attr::isUnsigned.name, markRule},
    {attr::signature.name,
     {isArrayOf<DictionaryAttr>, "a list of dictionaries"}},
    {attr::widens.name, markRule},
    {attr::masks.name, markRule},
    {attr::partial.name, markRule},
    {attr::exact.name, markRule},
    {attr::optimal.name, markRule, memref::AllocOp::getOperationName()},
    {attr::unparsed.name, markRule}};

/// Continues "cannot have", and suggests one of `allowed`.
static std::string explainUnknown(StringRef name, ArrayRef<StringRef> allowed) {
  auto getDistance = [&](StringRef known) {
    return name.edit_distance_insensitive(known);
  };
  StringRef nearest = *std::ranges::min_element(allowed, {}, getDistance);
  constexpr unsigned maxTypos = 2;
  return ("'" + name + "'; " +
          (getDistance(nearest) <= maxTypos
               ? "did you mean '" + nearest.str() + "'?"
               : "it takes " + llvm::join(allowed, ", ")))
      .str();
}

/// Empty if nothing is wrong. `subject` is `owner`, or its argument or result.
static std::string findFault(Operation *owner, const Twine &subject,
                             NamedAttribute attribute,
                             ArrayRef<AnnotationRule> rules) {
  StringRef name = attribute.getName();
  if (!name.starts_with("snug."))
    return "";
  SmallVector<StringRef> allowed;
  for (const AnnotationRule &rule : rules) {
    if (!rule.owner.empty() && rule.owner != owner->getName().getStringRef()) {
      if (rule.name == name)
        return (subject + " cannot have '" + name + "', which belongs on a '" +
                rule.owner + "'")
            .str();
      continue;
    }
    allowed.push_back(rule.name);
    if (rule.name != name)
      continue;
    if (!rule.value.accepts(attribute.getValue()))
      return ("'" + name + "' needs " + rule.value.description).str();
    if (name != attr::target.name)
      return "";
    Result<Target> target = convertToTarget(attribute.getValue());
    return target.ok() ? "" : name.str() + ": " + target.error().message;
  }
  return subject.str() + " cannot have " + explainUnknown(name, allowed);
}

static std::string findOpFault(Operation *op, NamedAttribute attribute) {
  return findFault(op, "'" + op->getName().getStringRef() + "'", attribute,
                   opRules);
}

static LogicalResult reportFault(Location location, const std::string &fault) {
  return fault.empty() ? success() : emitError(location, fault);
}

/// Reports every fault, since the verifier stops at the first failure.
static LogicalResult verifySignature(FunctionOpInterface function) {
  bool isValid = true;
  auto check = [&](Location location, StringRef kind, unsigned position,
                   ArrayRef<NamedAttribute> attributes,
                   ArrayRef<AnnotationRule> rules) {
    for (NamedAttribute attribute : attributes)
      isValid &= succeeded(reportFault(
          location,
          findFault(function,
                    kind + Twine(position) + " of @" + function.getName(),
                    attribute, rules)));
  };
  for (unsigned position : llvm::seq(function.getNumArguments()))
    check(function.isExternal() ? function.getLoc()
                                : function.getArgument(position).getLoc(),
          "argument ", position, function.getArgAttrs(position), argumentRules);
  for (unsigned position : llvm::seq(function.getNumResults()))
    check(function.getLoc(), "result ", position,
          function.getResultAttrs(position), resultRules);
  return success(isValid);
}

LogicalResult SnugDialect::verifyOperationAttribute(Operation *op,
                                                    NamedAttribute attribute) {
  return reportFault(op->getLoc(), findOpFault(op, attribute));
}

LogicalResult SnugDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                    unsigned,
                                                    NamedAttribute attribute) {
  return findFault(op, "", attribute, argumentRules).empty()
             ? success()
             : verifySignature(cast<FunctionOpInterface>(op));
}

LogicalResult
SnugDialect::verifyRegionResultAttribute(Operation *op, unsigned, unsigned,
                                         NamedAttribute attribute) {
  return findFault(op, "", attribute, resultRules).empty()
             ? success()
             : verifySignature(cast<FunctionOpInterface>(op));
}

LogicalResult snug::verifyAnnotations(Operation *root) {
  bool isValid = true;
  root->walk([&](Operation *op) {
    for (NamedAttribute attribute : op->getDiscardableAttrs())
      isValid &=
          succeeded(reportFault(op->getLoc(), findOpFault(op, attribute)));
    if (auto function = dyn_cast<FunctionOpInterface>(op))
      isValid &= succeeded(verifySignature(function));
  });
  return success(isValid);
}
