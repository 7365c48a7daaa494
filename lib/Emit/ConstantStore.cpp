//===- ConstantStore.cpp - Give constants and state their places ----------===//

#include "ConstantStore.h"

#include "Folding.h"
#include "snug/Dialect/ConstantBytes.h"
#include "snug/Dialect/MappedBytes.h"
#include "snug/Dialect/TargetAttribute.h"

using namespace mlir;
using namespace snug;
using format::BlockKind;

/// Blocks fill up to this size: few allocations, none of which is hard to find
/// room for.
constexpr uint64_t maxBlockBytes = 256 << 20;

static format::ElementType getElementType(Type type) {
  using enum format::ElementType;
  if (type.isFloat())
    return type.isF16() ? F16 : type.isBF16() ? BF16 : type.isF32() ? F32 : F64;
  if (type.isInteger(1))
    return I1;
  return std::array{I8, I16, I32, I64}[llvm::Log2_64(getElementBytes(type))];
}

format::Tensor snug::describeTensor(Type type) {
  auto shaped = cast<ShapedType>(type);
  return {getElementType(shaped.getElementType()),
          {shaped.getShape().begin(), shaped.getShape().end()}};
}

static std::span<const std::byte> asSpan(ArrayRef<char> bytes) {
  return std::as_bytes(std::span(bytes.data(), bytes.size()));
}

ConstantStore::ConstantStore(ModuleOp module, format::Writer &writer,
                             const EmitOptions &options,
                             EmittedProgram &program)
    : module(module), writer(writer), options(options), table(program.table),
      report(program.report), target(getTarget(module)), symbols(module),
      evaluator(module, options.callbacks) {
  DenseSet<Attribute> loaded;
  for (auto function : module.getOps<func::FuncOp>())
    function.walk([&](LoadOp load) {
      if (!load.getIsState() && loaded.insert(load.getSymbolAttr()).second)
        totalBytes += *getSizeBytes(cast<ShapedType>(load.getType()));
    });
  for (auto state : module.getOps<StateOp>())
    totalBytes += *getSizeBytes(state.getTensorType());
  if (!options.base)
    return;
  const format::Program &base = options.base->getProgram();
  for (const format::Constant &constant : base.constants)
    if (base.blocks[constant.block].kind == BlockKind::Constants)
      baseConstants.emplace(constant.stored.hash, &constant);
}

void ConstantStore::advance(uint64_t sizeBytes) {
  doneBytes += sizeBytes;
  if (options.onProgress)
    options.onProgress(doneBytes, totalBytes);
}

/// In the first block that has room, since a large constant may have ended the
/// use of one early.
format::Range ConstantStore::reserve(BlockKind kind, uint64_t sizeBytes) {
  uint64_t slotBytes = llvm::alignTo(sizeBytes, target.alignmentBytes);
  auto block = llvm::find_if(table.blocks, [&](const format::Block &block) {
    return block.kind == kind &&
           block.sizeBytes + slotBytes <=
               std::min(maxBlockBytes, target.maxAllocationBytes);
  });
  if (block == table.blocks.end())
    block = table.blocks.insert(block, {kind, 0});
  format::Range range{static_cast<uint32_t>(block - table.blocks.begin()),
                      block->sizeBytes, sizeBytes};
  block->sizeBytes += slotBytes;
  if (kind != BlockKind::External)
    (kind == BlockKind::State ? report.stateBytes : report.constantBytes) +=
        slotBytes;
  return range;
}

FailureOr<format::StoredBytes> ConstantStore::write(ArrayRef<char> bytes) {
  Result<format::StoredBytes> stored = writer.addConstant(asSpan(bytes));
  if (!stored.ok())
    return emitError(UnknownLoc::get(module.getContext()),
                     stored.error().message);
  return *stored;
}

/// The bits that every element has, if they have the same.
static std::optional<uint64_t> findFill(ArrayRef<char> bytes, Type element) {
  size_t width = getElementBytes(element);
  if (bytes.empty())
    return 0;
  if (bytes.drop_front(width) != bytes.drop_back(width))
    return std::nullopt;
  uint64_t bits = 0;
  std::memcpy(&bits, bytes.data(), width);
  return bits;
}

LogicalResult ConstantStore::addState(StateOp op) {
  RankedTensorType type = op.getTensorType();
  format::Range place = reserve(BlockKind::State, *getSizeBytes(type));
  places[FlatSymbolRefAttr::get(op.getSymNameAttr())] = place;
  format::State &state = table.states.emplace_back(
      format::State{op.getSymName().str(), describeTensor(type), place.block});
  state.tensor.offsetBytes = place.offsetBytes;
  ElementsAttr value = op.getValueAttr();
  if (!value)
    return success();

  if (auto splat = dyn_cast<SplatElementsAttr>(value))
    value = splat.resizeSplat(type.clone(ArrayRef<int64_t>()));
  std::vector<char> storage;
  std::optional<ArrayRef<char>> bytes = getConstantBytes(value, storage);
  if (!bytes)
    return emitError(op.getLoc())
           << "state @" << op.getSymName()
           << " has no data; export the model with its resources";
  if (std::optional<uint64_t> bits = findFill(*bytes, type.getElementType())) {
    state.fillBits = *bits;
  } else {
    FailureOr<format::StoredBytes> stored = write(*bytes);
    if (failed(stored))
      return failure();
    table.constants.push_back(
        {state.name, *stored, place.block, place.offsetBytes});
  }
  releasePages(op.getContext(), *bytes);
  return success();
}

LogicalResult ConstantStore::addStates() {
  for (auto state : module.getOps<StateOp>()) {
    if (failed(addState(state)))
      return failure();
    advance(*getSizeBytes(state.getTensorType()));
  }
  if (auto frozen = module->getAttrOfType<ArrayAttr>(frozenAttrName))
    for (Attribute name : frozen)
      if (auto text = dyn_cast<StringAttr>(name))
        table.frozenStates.push_back(text.str());
  return success();
}

FailureOr<const format::Constant *>
ConstantStore::findInBase(ArrayRef<char> bytes) {
  if (baseConstants.empty())
    return {nullptr};
  std::span<const std::byte> wanted = asSpan(bytes);
  auto [first, last] = baseConstants.equal_range(format::hashBytes(wanted));
  for (const format::Constant *candidate :
       llvm::make_second_range(llvm::make_range(first, last))) {
    bool isEqual = candidate->stored.sizeBytes == wanted.size();
    Status read = options.base->readConstant(
        *candidate, [&](uint64_t offsetBytes, std::span<const std::byte> part) {
          isEqual = isEqual && std::memcmp(part.data(), &wanted[offsetBytes],
                                           part.size()) == 0;
          return Status();
        });
    if (!read.ok())
      return emitError(UnknownLoc::get(module.getContext()),
                       read.error().message);
    if (isEqual)
      return candidate;
  }
  return {nullptr};
}

FailureOr<format::Range> ConstantStore::addConstant(ConstantOp op) {
  FailureOr<ArrayRef<char>> bytes = evaluator.evaluate(op);
  if (failed(bytes))
    return failure();
  FailureOr<const format::Constant *> shared = findInBase(*bytes);
  if (failed(shared))
    return failure();
  bool isShared = *shared != nullptr;
  FailureOr<format::StoredBytes> stored =
      isShared ? (*shared)->stored : write(*bytes);
  if (failed(stored))
    return failure();
  advance(bytes->size());

  // Recipes that came out equal share their bytes on the device too.
  auto [known, isNew] =
      placesOfBytes.try_emplace({isShared, stored->fileOffsetBytes});
  format::Range &place = known->second;
  if (!isNew)
    return place;
  place = reserve(isShared ? BlockKind::External : BlockKind::Constants,
                  bytes->size());
  if (isShared)
    stored->fileOffsetBytes = 0;
  table.constants.push_back({op.getSymName().str(), *stored, place.block,
                             place.offsetBytes, isShared});
  report.constants.push_back({op.getSymName().str(),
                              formatLocation(op.getLoc()), bytes->size(),
                              describeFolding(op, symbols), isShared});
  return place;
}

FailureOr<format::Range> ConstantStore::getPlace(LoadOp load) {
  if (auto known = places.find(load.getSymbolAttr()); known != places.end())
    return known->second;
  FailureOr<format::Range> place =
      addConstant(symbols.lookup<ConstantOp>(load.getSymbol()));
  if (succeeded(place))
    places[load.getSymbolAttr()] = *place;
  return place;
}
