//===- DispatchOps.cpp - Dispatches, uploads and kernels ------------------===//

#include "OpHelpers.h"

#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/StaticLayout.h"

using namespace mlir;
using namespace snug;

/// Whether the two lists agree but for being tensors or memrefs.
static bool holdSameData(TypeRange left, TypeRange right) {
  return llvm::equal(left, right, [](Type a, Type b) {
    return isa<ShapedType>(a) && isa<ShapedType>(b) &&
           asTensorType(a) == asTensorType(b);
  });
}

//===----------------------------------------------------------------------===//
// DispatchOp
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

bool DispatchOp::accumulates() { return attr::accumulates.isOn(*this); }

OperandRange DispatchOp::getReadOperands() {
  return accumulates() ? getOperands() : getInputs();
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

static void addBufferEffects(DestinationStyleOpInterface op, bool readsOutputs,
                             EffectList &effects) {
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    if (readsOutputs || !op.isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
    if (op.isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
  }
}

void DispatchOp::getEffects(EffectList &effects) {
  addBufferEffects(*this, accumulates(), effects);
}

/// `(%a, %b : A, B)`, appended to the operands.
static ParseResult parseOperandGroup(OpAsmParser &parser,
                                     OperationState &state) {
  SMLoc place = parser.getCurrentLocation();
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  SmallVector<Type> types;
  return failure(
      parser.parseLParen() || parser.parseOperandList(operands) ||
      parser.parseColon() ||
      (!operands.empty() && parser.parseTypeList(types)) ||
      parser.parseRParen() ||
      parser.resolveOperands(operands, types, place, state.operands));
}

ParseResult DispatchOp::parse(OpAsmParser &parser, OperationState &result) {
  SMLoc place = parser.getCurrentLocation();
  std::string keyword;
  if (parser.parseKeywordOrString(&keyword))
    return failure();
  std::optional<Schedule> schedule = symbolizeSchedule(keyword);
  if (!schedule)
    return parser.emitError(place) << "unknown schedule '" << keyword << "'";

  Builder &builder = parser.getBuilder();
  Properties properties{};
  properties.schedule = ScheduleAttr::get(builder.getContext(), *schedule);
  if (StringAttr kernel; succeeded(parser.parseOptionalSymbolName(kernel)))
    properties.kernel = FlatSymbolRefAttr::get(kernel);
  if (succeeded(parser.parseOptionalKeyword("ins")) &&
      parseOperandGroup(parser, result))
    return failure();
  auto inputCount = int32_t(result.operands.size());
  if (parser.parseKeyword("outs") || parseOperandGroup(parser, result))
    return failure();
  int32_t outputCount = int32_t(result.operands.size()) - inputCount;
  properties.operandSegmentSizes = {inputCount, outputCount};
  if (succeeded(parser.parseOptionalKeyword("overwrites")) &&
      parser.parseAttribute(properties.overwrites, builder.getI32Type()))
    return failure();
  if (succeeded(parser.parseOptionalKeyword("accumulates")))
    result.addAttribute(attr::accumulates.name, builder.getUnitAttr());
  if (parser.parseOptionalAttrDictWithKeyword(result.attributes) ||
      (succeeded(parser.parseOptionalArrow()) &&
       parser.parseTypeList(result.types)))
    return failure();
  auto body = std::make_unique<Region>();
  if (OptionalParseResult parsed = parser.parseOptionalRegion(*body);
      parsed.has_value() && failed(*parsed))
    return failure();

  if (schedule == Schedule::Upload && outputCount == 1 &&
      (inputCount == 1 || inputCount == 2)) {
    result.name =
        OperationName(UploadOp::getOperationName(), builder.getContext());
    return success();
  }
  result.getOrAddProperties<Properties>() = properties;
  result.addRegion(std::move(body));
  return success();
}

void DispatchOp::print(OpAsmPrinter &printer) {
  printer << " " << stringifySchedule(getSchedule());
  if (getKernel())
    printer << " " << getKernelAttr();
  if (!getInputs().empty())
    printer << " ins(" << getInputs() << " : " << getInputs().getTypes() << ")";
  printer << " outs(" << getOutputs() << " : " << getOutputs().getTypes()
          << ")";
  if (std::optional<uint32_t> position = getOverwrites())
    printer << " overwrites " << *position;
  if (accumulates())
    printer << " accumulates";
  printer.printOptionalAttrDictWithKeyword(
      (*this)->getDiscardableAttrDictionary().getValue(),
      {attr::accumulates.name});
  if (getNumResults() != 0)
    printer << " -> " << getResultTypes();
  if (!getBody().empty()) {
    printer << " ";
    printer.printRegion(getBody());
  }
}

LogicalResult DispatchOp::verifyRegions() {
  if (getBody().empty() != getKernel().has_value()) // R1
    return emitOpError("needs a body or a kernel, and not both");
  if (!getBody().empty()) {
    YieldOp yield = getYield(getBody());
    TypeRange arguments = getBody().front().getArgumentTypes();
    if (!llvm::all_of(arguments, llvm::IsaPred<RankedTensorType>) ||
        !holdSameData(arguments, getReadOperands().getTypes())) // R2
      return emitOpError("needs a body that takes its inputs")
             << (accumulates() ? " and outputs" : "") << " as tensors";
    if (!yield ||
        !holdSameData(yield.getOperandTypes(), getOutputs().getTypes())) // R2
      return emitOpError("needs a body that yields its outputs as tensors");
  }
  if (std::optional<uint32_t> position = getOverwrites()) { // R3
    if (*position >= getInputs().size() || getOutputs().size() != 1)
      return emitOpError("can overwrite only an input, with its only output");
    if (accumulates())
      return emitOpError("cannot both overwrite an input and accumulate");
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

LogicalResult DispatchOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  if (getKernel() &&
      !symbolTable.lookupNearestSymbolFrom(*this, getKernelAttr()))
    return emitOpError("names the unknown kernel ") << getKernelAttr();
  return success();
}

LogicalResult LimitOp::verify() { // R1
  YieldOp yield = getYield(*(*this)->getParentRegion());
  auto type = yield && yield.getNumOperands() != 0
                  ? dyn_cast<RankedTensorType>(yield.getOperand(0).getType())
                  : nullptr;
  if (!type || getDim() >= uint64_t(type.getRank()))
    return emitOpError("needs a result with a dimension ") << int64_t(getDim());
  return success();
}

//===----------------------------------------------------------------------===//
// UploadOp
//===----------------------------------------------------------------------===//

void UploadOp::getEffects(EffectList &effects) {
  addBufferEffects(*this, /*readsOutputs=*/false, effects);
}

LogicalResult UploadOp::verify() {
  auto source = cast<ShapedType>(getSource().getType());
  auto destination = cast<ShapedType>(getDestination().getType());
  if (source.getElementType() != destination.getElementType() || // R1
      (!getRows() &&
       source.getNumElements() != destination.getNumElements())) // R2
    return emitOpError("cannot copy ") << source << " into " << destination;
  if (getRows()) { // R3
    auto rows = cast<ShapedType>(getRows().getType());
    if (!rows.getElementType().isInteger(32) || destination.getRank() != 2 ||
        rows.getShape() != destination.getShape().take_front())
      return emitOpError("needs an i32 for each row of ")
             << destination << ", but has " << rows;
    if (int64_t length = destination.getDimSize(1);
        length == 0 || source.getNumElements() % length != 0)
      return emitOpError("cannot take rows of ")
             << length << " elements from " << source;
  }
  if (!llvm::equal(getOperation()->getResultTypes(),
                   getTensorTypes(getDestination()))) // R4
    return emitOpError("needs a result if its destination is a tensor");
  return success();
}

//===----------------------------------------------------------------------===//
// KernelOp
//===----------------------------------------------------------------------===//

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
