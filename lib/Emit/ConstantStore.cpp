//===- ConstantStore.cpp - Give constants and state their places ----------===//

#include "ConstantStore.h"

#include "Folding.h"
#include "snug/Analysis/Entry/EntryTable.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/ConstantBytes.h"
#include "snug/Dialect/MappedBytes.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Format/DeviceBytes.h"

using namespace mlir;
using namespace snug;
using format::BlockKind;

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
  format::Range place = reserveState(op, target, table);
  places[FlatSymbolRefAttr::get(op.getSymNameAttr())] = place;
  format::State &state = table.states.back();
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
  if (auto frozen = attr::frozen.get(module))
    for (StringRef name : frozen.getAsValueRange<StringAttr>())
      table.frozenStates.push_back(name.str());
  return success();
}

FailureOr<const format::Constant *>
ConstantStore::findInBase(ArrayRef<char> bytes) {
  if (baseConstants.empty())
    return {nullptr};
  std::span<const std::byte> wanted = asSpan(bytes);
  auto [first, last] = baseConstants.equal_range(hashBytes(wanted));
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
  place = format::reserveRange(
      table, isShared ? BlockKind::External : BlockKind::Constants,
      bytes->size(), target);
  if (isShared)
    stored->fileOffsetBytes = 0;
  table.constants.push_back({op.getSymName().str(), *stored, place.block,
                             place.offsetBytes, isShared});
  addToReport(op, bytes->size()).isShared = isShared;
  return place;
}

StoredConstant &ConstantStore::addToReport(ConstantOp op, uint64_t sizeBytes) {
  report.constants.push_back({op.getSymName().str(),
                              formatLocation(op.getLoc()), sizeBytes,
                              describeFolding(op, symbols)});
  return report.constants.back();
}

FailureOr<uint32_t> ConstantStore::getStreamed(LoadOp load) {
  if (auto known = streamed.find(load.getSymbolAttr()); known != streamed.end())
    return known->second;
  auto op = symbols.lookup<ConstantOp>(load.getSymbol());
  FailureOr<ArrayRef<char>> bytes = evaluator.evaluate(op);
  if (failed(bytes))
    return failure();
  FailureOr<format::StoredBytes> stored = write(*bytes);
  if (failed(stored))
    return failure();
  advance(stored->sizeBytes);

  auto [known, isNew] = streamedByOffset.try_emplace(
      stored->fileOffsetBytes, table.streamedConstants.size());
  if (isNew) {
    table.streamedConstants.push_back({op.getSymName().str(), *stored});
    addToReport(op, stored->sizeBytes).isStreamed = true;
    report.streamedBytes += stored->sizeBytes;
  }
  streamed[load.getSymbolAttr()] = known->second;
  return known->second;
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
