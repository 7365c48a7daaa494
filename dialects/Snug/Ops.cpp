//===- Ops.cpp - Builders, effects and verifiers of the snug ops ----------===//

#include "snug/Dialect/Snug.h"

#include "OpHelpers.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace snug;

#define GET_OP_CLASSES
#include "snug/Dialect/SnugOps.cpp.inc"

//===----------------------------------------------------------------------===//
// Symbols and their uses
//===----------------------------------------------------------------------===//

static LogicalResult verifyValue(Operation *op, ElementsAttr value,
                                 RankedTensorType type) {
  if (value.getType() != type)
    return op->emitOpError("has type ")
           << type << ", but its value has " << value.getType();
  auto resource = dyn_cast<DenseResourceElementsAttr>(value);
  if (!resource || !type.getElementType().isIntOrIndexOrFloat())
    return success();
  // IR printed without its resources is still worth reading and planning.
  AsmResourceBlob *blob = resource.getRawHandle().getBlob();
  if (blob && blob->getData().size() != getSizeBytes(type))
    return op->emitOpError("has type ")
           << type << ", but resource '" << resource.getRawHandle().getKey()
           << "' holds " << blob->getData().size() << " bytes";
  return success();
}

static LogicalResult verifyRecipe(ConstantOp constant) {
  auto refuseRunTime = [&](Location location, const Twine &what) {
    InFlightDiagnostic diagnostic = constant.emitOpError("@");
    diagnostic << constant.getSymName()
               << " has a recipe with a run-time operand";
    diagnostic.attachNote(location) << what;
    return diagnostic;
  };
  Region &recipe = constant.getRecipe();
  if (recipe.getNumArguments() != 0) // R4
    return refuseRunTime(recipe.getArgument(0).getLoc(),
                         "a recipe takes no arguments");
  YieldOp yield = getYield(recipe);
  if (!yield || yield.getNumOperands() != 1 ||
      yield.getOperand(0).getType() != constant.getType()) // R2
    return constant.emitOpError("needs a recipe that yields ")
           << constant.getType();
  LoadOp stateLoad;
  recipe.walk([&](LoadOp load) {
    if (load.getIsState())
      stateLoad = load;
  });
  if (stateLoad) // R4
    return refuseRunTime(stateLoad.getLoc(),
                         "@" + stateLoad.getSymbol() + " is state");
  return success();
}

LogicalResult ConstantOp::verifyRegions() {
  if (hasRecipe() + getValue().has_value() + getSource().has_value() != 1) // R1
    return emitOpError("needs exactly one of a value, a source and a recipe");
  if (hasRecipe())
    return verifyRecipe(*this);
  return getSource()
             ? success()
             : verifyValue(*this, *getValue(), getTensorType()); // R2, R3
}

LogicalResult DequantizeOp::verify() {
  if (getBits() < 1 || getBits() > 8)
    return emitOpError("needs codes of 1 to 8 bits, but has ")
           << int64_t(getBits());
  RankedTensorType codes = getCodes().getType();
  if (std::ssize(getGroups()) != codes.getRank() ||
      llvm::any_of(getGroups(), [](int64_t size) { return size < 1; }))
    return emitOpError("needs a positive size of a group for each of the ")
           << codes.getRank() << " dimensions of " << codes << ", but has ["
           << getGroups() << "]";
  SmallVector<int64_t> counts;
  for (auto [extent, size] : llvm::zip_equal(codes.getShape(), getGroups()))
    counts.push_back(llvm::divideCeilSigned(extent, size));
  for (auto [role, tensor] : llvm::zip(std::array{"scales", "zero points"},
                                       getOperands().drop_front()))
    if (auto type = cast<ShapedType>(tensor.getType());
        type.getShape() != ArrayRef(counts))
      return emitOpError("needs ")
             << type.clone(counts) << " as the " << role << " of " << codes
             << " in groups of [" << getGroups() << "], but has " << type;
  return success();
}

LogicalResult StateOp::verify() {
  return getValue() ? verifyValue(*this, *getValue(), getTensorType()) // R1, R2
                    : success();
}

template <typename Symbol>
static LogicalResult verifyUse(Operation *op, FlatSymbolRefAttr name, Type type,
                               SymbolTableCollection &symbolTable) {
  auto symbol = symbolTable.lookupNearestSymbolFrom<Symbol>(op, name);
  if (!symbol) {
    InFlightDiagnostic diagnostic = op->emitOpError();
    diagnostic << name << " is not a " << Symbol::getOperationName();
    if (auto constant = op->getParentOfType<ConstantOp>())
      diagnostic << ", as the recipe of @" << constant.getSymName() << " needs";
    return diagnostic;
  }
  if (symbol.getType() != asTensorType(type))
    return op->emitOpError("has type ")
           << type << ", but " << name << " has " << symbol.getType();
  return success();
}

LogicalResult LoadOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  return (getIsState() ? verifyUse<StateOp>
                       : verifyUse<ConstantOp>)(*this, getSymbolAttr(),
                                                getType(), symbolTable);
}

void LoadOp::getEffects(EffectList &effects) {
  if (getIsState())
    effects.emplace_back(MemoryEffects::Read::get());
}

LogicalResult StoreOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  return verifyUse<StateOp>(*this, getSymbolAttr(), getValue().getType(),
                            symbolTable);
}

//===----------------------------------------------------------------------===//
// TempOp, LoopOp and BranchOp
//===----------------------------------------------------------------------===//

/// The tensor in whose buffer `value` lives, one op back; null if in its own.
static Value getHost(Value value) {
  Operation *op = value.getDefiningOp();
  if (isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp,
                      tensor::ExtractSliceOp, tensor::CastOp>(op))
    return op->getOperand(0);
  if (auto writer = dyn_cast_if_present<DestinationStyleOpInterface>(op))
    return writer.getTiedOpOperand(cast<OpResult>(value))->get();
  if (auto inner = dyn_cast_if_present<TempOp>(op))
    return getYield(inner.getBody())
        .getOperand(cast<OpResult>(value).getResultNumber());
  return nullptr;
}

LogicalResult TempOp::verifyRegions() {
  YieldOp yield = getYield(getBody());
  auto isStaticTensor = [](Type type) {
    return isa<RankedTensorType>(type) &&
           cast<RankedTensorType>(type).hasStaticShape();
  };
  if (!llvm::all_of(getBody().getArgumentTypes(), isStaticTensor) || !yield ||
      yield.getOperandTypes() != getResultTypes()) // R1
    return emitOpError("needs a body that takes static tensors, and yields "
                       "the results");
  for (auto [position, result] : llvm::enumerate(yield.getValues())) {
    for (Value value = result; value; value = getHost(value)) {
      if (!llvm::is_contained(getBody().getArguments(), value)) // R2
        continue;
      InFlightDiagnostic diagnostic = emitOpError("result ");
      diagnostic << position
                 << " lives in scratch, which cannot leave its scope";
      diagnostic.attachNote(value.getLoc()) << "this is the scratch";
      return diagnostic;
    }
  }
  return success();
}

static LogicalResult verifyControlFlow(DestinationStyleOpInterface op) {
  for (Region &body : op->getRegions()) { // R1
    YieldOp yield = getYield(body);
    if (body.getArgumentTypes() != op->getOperandTypes() || !yield ||
        yield.getOperandTypes() != op.getDpsInits().getTypes())
      return op->emitOpError(
          "needs bodies that take the operands and yield the outputs");
  }
  if (op->getResultTypes() != op.getDpsInits().getTypes()) // R2
    return op->emitOpError("needs a result for each output");
  return success();
}

static bool startsWithPredicate(ValueRange values) {
  return !values.empty() &&
         values.front().getType() ==
             RankedTensorType::get(
                 {}, IntegerType::get(values.front().getContext(), 1));
}

LogicalResult LoopOp::verifyRegions() {
  if (!getCount() && !startsWithPredicate(getOutputs())) // R3
    return emitOpError("needs a count, or a tensor<i1> as its first output");
  return verifyControlFlow(*this);
}

LogicalResult BranchOp::verifyRegions() {
  if (!startsWithPredicate(getInputs())) // R3
    return emitOpError("needs a tensor<i1> as its first input");
  return verifyControlFlow(*this);
}

//===----------------------------------------------------------------------===//
// ReceiveOp, ExposeOp and DeliverOp
//===----------------------------------------------------------------------===//

void ReceiveOp::getEffects(EffectList &effects) {
  for (OpOperand &input : getInputsMutable())
    effects.emplace_back(MemoryEffects::Write::get(), &input);
  // Stands for the caller; without inputs the op would be erased as dead.
  effects.emplace_back(MemoryEffects::Write::get());
}

void ExposeOp::getEffects(EffectList &effects) {
  if (isa<MemRefType>(getValue().getType()))
    effects.emplace_back(MemoryEffects::Read::get(), &getValueMutable());
  // Stands for the caller; an op that only reads would be erased as dead.
  effects.emplace_back(MemoryEffects::Write::get());
}

void DeliverOp::getEffects(EffectList &effects) {
  for (OpOperand &operand : getOperation()->getOpOperands())
    if (isa<MemRefType>(operand.get().getType()))
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
  // Stands for the caller; an op that only reads would be erased as dead.
  effects.emplace_back(MemoryEffects::Write::get());
}
