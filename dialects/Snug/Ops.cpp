//===- Ops.cpp - Builders, effects and verifiers of the snug ops ----------===//

#include "snug/Dialect/Snug.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "snug/Analysis/StaticLayout.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace snug;

#define GET_OP_CLASSES
#include "snug/Dialect/SnugOps.cpp.inc"

using EffectList = SmallVectorImpl<MemoryEffects::EffectInstance>;

static RankedTensorType asTensorType(Type type) {
  auto shaped = cast<ShapedType>(type);
  return RankedTensorType::get(shaped.getShape(), shaped.getElementType());
}

/// Whether the two lists agree but for being tensors or memrefs.
static bool holdSameData(TypeRange left, TypeRange right) {
  return llvm::equal(left, right, [](Type a, Type b) {
    return isa<ShapedType>(a) && isa<ShapedType>(b) &&
           asTensorType(a) == asTensorType(b);
  });
}

static YieldOp getYield(Region &region) {
  Block &block = region.front();
  return block.empty() ? nullptr : dyn_cast<YieldOp>(block.back());
}

//===----------------------------------------------------------------------===//
// ConstantOp and LoadOp
//===----------------------------------------------------------------------===//

LogicalResult ConstantOp::verifyRegions() {
  if (hasRecipe() == getValue().has_value()) // R1
    return emitOpError("needs a value or a recipe, and not both");
  if (hasRecipe()) {
    YieldOp yield = getYield(getRecipe());
    if (getRecipe().getNumArguments() != 0 || !yield ||
        yield.getNumOperands() != 1 ||
        yield.getOperand(0).getType() != getType()) // R2
      return emitOpError("needs a recipe without arguments that yields ")
             << getType();
    return success();
  }
  if (getValueAttr().getType() != getType()) // R2
    return emitOpError("has type ")
           << getType() << ", but its value has " << getValueAttr().getType();

  auto resource = dyn_cast<DenseResourceElementsAttr>(getValueAttr());
  if (!resource || !getTensorType().getElementType().isIntOrIndexOrFloat())
    return success();
  // IR printed without its resources is still worth reading and planning.
  AsmResourceBlob *blob = resource.getRawHandle().getBlob();
  if (blob && blob->getData().size() != getSizeBytes(getTensorType())) // R3
    return emitOpError("has type ")
           << getType() << ", but resource '"
           << resource.getRawHandle().getKey() << "' holds "
           << blob->getData().size() << " bytes";
  return success();
}

LogicalResult LoadOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto constant =
      symbols.lookupNearestSymbolFrom<ConstantOp>(*this, getSymbolAttr());
  if (!constant) // R1
    return emitOpError() << getSymbolAttr() << " is not a snug.constant";
  if (constant.getType() != asTensorType(getType())) // R1
    return emitOpError("has type ") << getType() << ", but " << getSymbolAttr()
                                    << " has " << constant.getType();
  return success();
}

//===----------------------------------------------------------------------===//
// DispatchOp and KernelOp
//===----------------------------------------------------------------------===//

static SmallVector<Type> getTensorTypes(ValueRange values) {
  return llvm::filter_to_vector(values.getTypes(), llvm::IsaPred<TensorType>);
}

void DispatchOp::build(OpBuilder &builder, OperationState &state,
                       Schedule schedule, ValueRange inputs,
                       ValueRange outputs) {
  build(builder, state, getTensorTypes(outputs), schedule, inputs, outputs,
        /*overwrites=*/IntegerAttr(), /*kernel=*/FlatSymbolRefAttr());
  Block &body = state.regions.front()->emplaceBlock();
  for (Value input : inputs)
    body.addArgument(asTensorType(input.getType()), input.getLoc());
}

OperandRange DispatchOp::getYieldedValues() {
  return getYield(getBody()).getValues();
}

SmallVector<Value> DispatchOp::getBindings() {
  SetVector<Value> roots;
  for (Value operand : getOperands())
    roots.insert(getRootBuffer(operand));
  return SmallVector<Value>(roots.takeVector());
}

void DispatchOp::getEffects(EffectList &effects) {
  for (OpOperand &operand : getOperation()->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    if (isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
    else
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
  }
}

LogicalResult DispatchOp::verifyRegions() {
  if (getBody().empty() != getKernel().has_value()) // R1
    return emitOpError("needs a body or a kernel, and not both");
  if (!getBody().empty()) {
    YieldOp yield = getYield(getBody());
    TypeRange arguments = getBody().front().getArgumentTypes();
    if (!llvm::all_of(arguments, llvm::IsaPred<RankedTensorType>) ||
        !holdSameData(arguments, getInputs().getTypes())) // R2
      return emitOpError("needs a body that takes its inputs as tensors");
    if (!yield ||
        !holdSameData(yield.getOperandTypes(), getOutputs().getTypes())) // R2
      return emitOpError("needs a body that yields its outputs as tensors");
  }
  if (std::optional<uint32_t> position = getOverwrites()) { // R3
    if (*position >= getInputs().size() || getOutputs().size() != 1)
      return emitOpError("can overwrite only an input, with its only output");
    auto input = cast<ShapedType>(getInputs()[*position].getType());
    auto output = cast<ShapedType>(getOutputs().front().getType());
    if (input.getElementType() != output.getElementType() ||
        input.getNumElements() != output.getNumElements())
      return emitOpError("cannot overwrite ") << input << " with " << output;
  }
  if (!llvm::equal(getResultTypes(), getTensorTypes(getOutputs()))) // R4
    return emitOpError("needs a result for each output that is a tensor");
  return success();
}

LogicalResult DispatchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  if (getKernel() && !symbols.lookupNearestSymbolFrom(*this, getKernelAttr()))
    return emitOpError("names the unknown kernel ") << getKernelAttr();
  return success();
}

LogicalResult KernelOp::verifyRegions() {
  YieldOp yield = getYield(getBody());
  if (!yield)
    return emitOpError("needs a body that ends in snug.yield");
  SmallVector<Type> data(getBody().getArgumentTypes());
  llvm::append_range(data, yield.getOperandTypes());
  if (getBindings().size() != data.size() ||
      getLayouts().size() != data.size()) // R1
    return emitOpError("needs ") << data.size() << " bindings and layouts";

  for (auto [layout, type] :
       llvm::zip(getLayouts().getAsValueRange<TypeAttr>(), data)) { // R2
    auto memref = dyn_cast<MemRefType>(layout);
    if (!memref || asTensorType(memref) != type || !getStaticLayout(memref))
      return emitOpError() << layout << " is not a static layout of " << type;
  }
  return success();
}

//===----------------------------------------------------------------------===//
// ReceiveOp and DeliverOp
//===----------------------------------------------------------------------===//

void ReceiveOp::getEffects(EffectList &effects) {
  for (OpOperand &input : getInputsMutable())
    effects.emplace_back(MemoryEffects::Write::get(), &input);
  // Stands for the caller; without inputs the op would be erased as dead.
  effects.emplace_back(MemoryEffects::Write::get());
}

void DeliverOp::getEffects(EffectList &effects) {
  for (OpOperand &operand : getOperation()->getOpOperands())
    if (isa<MemRefType>(operand.get().getType()))
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
  // Stands for the caller; an op that only reads would be erased as dead.
  effects.emplace_back(MemoryEffects::Write::get());
}
