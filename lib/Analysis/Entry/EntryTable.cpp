//===- EntryTable.cpp - Planned entry points, in the file's terms ---------===//

#include "snug/Analysis/Entry/EntryTable.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "snug/Analysis/Entry/EntryPoint.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/SizeAttributes.h"
#include "snug/Dialect/StaticLayout.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Format/DeviceBytes.h"

using namespace mlir;
using namespace snug;

constexpr uint32_t arenaBlock = 0;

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

/// `attributes` may give its name, its sign and its sizes.
static format::Tensor describeForCaller(Type type, DictionaryAttr attributes) {
  format::Tensor tensor = describeTensor(type);
  Type element = getElementTypeOrSelf(type);
  tensor.isUnsigned = attributes.contains(attr::isUnsigned.name) &&
                      element.isIntOrIndex() && !element.isInteger(1);
  if (auto name = attributes.getAs<StringAttr>(attr::tensorName))
    tensor.name = name.str();
  if (auto dims = attributes.getAs<DenseI32ArrayAttr>(attr::dims.name))
    tensor.sizes = dims.asArrayRef().vec();
  return tensor;
}

static DictionaryAttr getSignatureItem(Operation *op, size_t position) {
  ArrayAttr signature = attr::signature.get(op);
  return signature && position < signature.size()
             ? cast<DictionaryAttr>(signature[position])
             : DictionaryAttr::get(op->getContext());
}

static format::Tensor describeInArena(Value memref, DictionaryAttr attributes) {
  format::Tensor tensor = describeForCaller(memref.getType(), attributes);
  tensor.offsetBytes = getArenaOffsetBytes(memref);
  return tensor;
}

format::Program snug::startTable(const Target &target) {
  return {.requirements = {.alignmentBytes = target.alignmentBytes},
          .blocks = {{format::BlockKind::Arena, 0}}};
}

format::Range snug::reserveState(StateOp state, const Target &target,
                                 format::Program &table) {
  RankedTensorType type = state.getTensorType();
  format::Range place = format::reserveRange(table, format::BlockKind::State,
                                             *getSizeBytes(type), target);
  table.states.push_back({state.getSymName().str(),
                          describeForCaller(type, state->getAttrDictionary()),
                          place.block});
  table.states.back().tensor.offsetBytes = place.offsetBytes;
  if (TypeAttr decoded = attr::encodes.get(state))
    table.states.back().decoded = describeTensor(decoded.getValue());
  return place;
}

bool snug::isStreamedLoad(Value value, const SymbolTable &symbols) {
  auto load = value.getDefiningOp<LoadOp>();
  return isConstantLoad(load) &&
         attr::streamed.isOn(symbols.lookup(load.getSymbol()));
}

bool snug::isLaunchableUpload(UploadOp upload, const SymbolTable &symbols) {
  auto isDense = [](Value operand) {
    auto type = dyn_cast<MemRefType>(operand.getType());
    return type && type.getNumElements() != 0 && isDenseRowMajor(type);
  };
  auto isInArena = [](Value operand) {
    return !getRootBuffer(operand).getDefiningOp<LoadOp>();
  };
  return llvm::all_of(upload.getOperands(), isDense) &&
         isStreamedLoad(getRootBuffer(upload.getSource()), symbols) &&
         llvm::all_of(upload.getOperands().drop_front(), isInArena);
}

/// The dispatch that reads what `upload` writes, if nothing else uses that
/// buffer.
static DispatchOp findSoleReader(UploadOp upload) {
  DispatchOp reader;
  SmallVector<Value> views = {upload.getDestination()};
  if (getRootBuffer(views.front()) != views.front())
    return nullptr;
  while (!views.empty()) {
    for (OpOperand &use : views.pop_back_val().getUses()) {
      auto dispatch = dyn_cast<DispatchOp>(use.getOwner());
      if (isa<memref::ReinterpretCastOp>(use.getOwner()))
        views.push_back(use.getOwner()->getResult(0));
      else if (dispatch && dispatch.isDpsInput(&use) &&
               (!reader || reader == dispatch))
        reader = dispatch;
      else if (use.getOwner() != upload)
        return nullptr;
    }
  }
  return reader && reader->getBlock() == upload->getBlock() &&
                 upload->isBeforeInBlock(reader)
             ? reader
             : nullptr;
}

/// The copy of a box of `spilled`, in the longest runs and fewest dimensions.
static format::SpillCopy describeBox(SpilledOp spilled,
                                     ArrayRef<int64_t> offsets,
                                     ArrayRef<int64_t> sizes,
                                     ArrayRef<int64_t> steps) {
  RankedTensorType type = spilled.getTensorType();
  uint64_t strideBytes = getElementBytes(type.getElementType());
  format::SpillCopy copy{.spillOffsetBytes = spilled.getOffset(),
                         .runBytes = strideBytes};
  std::vector<format::SpillCopy::Dimension> &outer = copy.dimensions;
  for (size_t dim : llvm::reverse(llvm::seq(sizes.size()))) {
    copy.spillOffsetBytes += offsets[dim] * strideBytes;
    copy.tripBytes += steps.empty() ? 0 : steps[dim] * int64_t(strideBytes);
    if (copy.runBytes == strideBytes)
      copy.runBytes *= sizes[dim];
    else if (!outer.empty() &&
             outer.front().count * outer.front().strideBytes == strideBytes)
      outer.front().count *= sizes[dim];
    else if (sizes[dim] != 1)
      outer.insert(outer.begin(), {uint64_t(sizes[dim]), strideBytes});
    strideBytes *= type.getDimSize(dim);
  }
  return copy;
}

namespace {

class EntryBuilder {
public:
  EntryBuilder(const EntryReferences &references, const SymbolTable &symbols,
               const Target &target)
      : references(references), symbols(symbols), target(target) {}

  FailureOr<format::Entry> build(func::FuncOp function,
                                 const EntryPlan &plan) && {
    entry.name = plan.name;
    for (const PlannedBuffer &buffer : plan.buffers)
      entry.liveRanges.push_back(
          {buffer.offsetBytes, buffer.sizeBytes, buffer.lower, buffer.upper});
    if (ArrayAttr sizes = attr::sizes.get(function))
      for (auto size : sizes.getAsRange<SizeAttr>())
        entry.sizes.push_back(convertToSize(size));
    if (ArrayAttr checks = attr::sizeChecks.get(function))
      for (auto check : checks.getAsRange<SizeCheckAttr>())
        entry.checks.push_back({check.getSize(), check.getMessage().str()});
    if (failed(addCommands(function.front())))
      return failure();
    for (auto [command, reader] : soleReaders)
      std::get<format::Upload>(entry.commands[command]).readerStep =
          steps.lookup(reader);
    return std::move(entry);
  }

private:
  void addSignature(DeliverOp deliver) {
    ReceiveOp receive = *deliver->getBlock()->getOps<ReceiveOp>().begin();
    for (auto [position, input] : llvm::enumerate(receive.getInputs())) {
      DictionaryAttr attributes = getSignatureItem(receive, position);
      if (getHeldSizes(attributes))
        entry.sizesOffsetBytes = getArenaOffsetBytes(input);
      else
        entry.inputs.emplace_back(describeInArena(input, attributes)).donated =
            !llvm::is_contained(deliver.getKept(), input);
    }
    for (auto [position, result] : llvm::enumerate(deliver.getValues())) {
      DictionaryAttr attributes = getSignatureItem(deliver, position);
      if (DenseI32ArrayAttr held = getHeldSizes(attributes))
        placeData(held, result);
      else
        entry.results.push_back(describeInArena(result, attributes));
    }
  }

  /// A size from data is the first of those that `holder` has.
  void placeData(ArrayRef<int32_t> held, Value holder) {
    if (held.empty() || size_t(held.front()) >= entry.sizes.size())
      return;
    format::Size &size = entry.sizes[held.front()];
    size.offsetBytes = getArenaOffsetBytes(holder);
    size.step = lastWrites.lookup(getRootBuffer(holder));
  }

  LogicalResult addCommands(Block &block) {
    for (Operation &op : block) {
      if (auto deliver = dyn_cast<DeliverOp>(op)) {
        addSignature(deliver);
      } else if (isa<BarrierOp>(op)) {
        entry.commands.emplace_back(format::Barrier{});
      } else if (auto expose = dyn_cast<ExposeOp>(op)) {
        std::string name = expose.getLabel().str();
        entry.exposed.push_back(
            {name,
             describeInArena(expose.getValue(), expose->getAttrDictionary())});
        entry.commands.emplace_back(format::StopPoint{name, hasWrittenState});
      } else if (auto dispatch = dyn_cast<DispatchOp>(op)) {
        if (failed(addDispatch(dispatch)))
          return failure();
      } else if (auto upload = dyn_cast<UploadOp>(op)) {
        if (failed(addUpload(upload)))
          return failure();
      } else if (auto spill = dyn_cast<SpillOp>(op)) {
        if (failed(addSpillCopy(spill)))
          return failure();
      } else if (auto fetch = dyn_cast<FetchOp>(op)) {
        if (failed(addSpillCopy(fetch)))
          return failure();
      } else if (!getControlBodies(&op).empty() && failed(addControl(&op))) {
        return failure();
      }
    }
    return success();
  }

  LogicalResult addControl(Operation *op) {
    size_t position = entry.commands.size();
    entry.commands.emplace_back(format::Barrier{});
    ++step;
    std::array<uint32_t, 2> lengths = {};
    for (auto [body, length] : llvm::zip(getControlBodies(op), lengths)) {
      size_t first = entry.commands.size();
      if (failed(addCommands(*body)))
        return failure();
      length = entry.commands.size() - first;
    }
    ++step;
    format::Command &command = entry.commands[position];
    if (auto loop = dyn_cast<scf::ForOp>(op))
      command =
          format::Repeat{loop.getStaticTripCount()->getZExtValue(), lengths[0]};
    else if (isa<scf::WhileOp>(op))
      command = format::Loop{getArenaOffsetBytes(getPredicate(op)), lengths[0]};
    else
      command = format::Branch{getArenaOffsetBytes(getPredicate(op)),
                               lengths[0], lengths[1]};
    return success();
  }

  LogicalResult addDispatch(DispatchOp op) {
    format::Dispatch dispatch{.step = ++step,
                              .location = formatPortableLocation(op.getLoc())};
    steps[op] = step;
    for (const Window &window : getWindows(op, target)) {
      if (isStreamedLoad(window.root, symbols))
        return emitError(op.getLoc(),
                         "this dispatch reads a streamed "
                         "constant; run snug-stream-weights first");
      auto load = window.root.getDefiningOp<LoadOp>();
      FailureOr<format::Range> root =
          load ? references.getPlace(load)
               : format::Range{arenaBlock, getArenaOffsetBytes(window.root)};
      if (failed(root))
        return failure();
      dispatch.bindings.push_back({root->block,
                                   root->offsetBytes + window.offsetBytes,
                                   window.sizeBytes});
    }
    for (Value output : op.getOutputs()) {
      hasWrittenState |= isStateLoad(getRootBuffer(output).getDefiningOp());
      lastWrites[getRootBuffer(output)] = step;
    }
    if (failed(references.setKernel(op, dispatch)))
      return failure();
    entry.commands.emplace_back(std::move(dispatch));
    return success();
  }

  LogicalResult addUpload(UploadOp op) {
    if (!isLaunchableUpload(op, symbols))
      return emitError(op.getLoc(), "the launcher cannot run this upload; run "
                                    "snug-stream-weights first");
    Value source = op.getSource(), output = op.getDestination();
    FailureOr<uint32_t> constant =
        references.getStreamed(getRootBuffer(source).getDefiningOp<LoadOp>());
    if (failed(constant))
      return failure();
    auto type = cast<MemRefType>(source.getType());
    uint64_t elementBytes = getElementBytes(type.getElementType());
    uint64_t startBytes = getSpan(type).begin * elementBytes;
    uint64_t sourceBytes = *getSizeBytes(type);
    std::string location = formatPortableLocation(op.getLoc());
    if (!op.getRows()) {
      if (DispatchOp reader = findSoleReader(op))
        soleReaders.emplace_back(entry.commands.size(), reader);
      entry.commands.emplace_back(
          format::Upload{*constant, startBytes, getArenaOffsetBytes(output),
                         sourceBytes, ++step, location});
      return success();
    }
    ArrayRef<int64_t> rows = cast<MemRefType>(output.getType()).getShape();
    uint64_t rowBytes = rows[1] * elementBytes;
    entry.commands.emplace_back(format::UploadRows{
        *constant, startBytes, getArenaOffsetBytes(output), rowBytes,
        sourceBytes / rowBytes, getArenaOffsetBytes(op.getRows()),
        uint64_t(rows[0]), ++step, location});
    return success();
  }

  template <typename Op>
  LogicalResult addSpillCopy(Op op) {
    auto part = cast<MemRefType>(op.getPart().getType());
    if (!isDenseRowMajor(part) ||
        getRootBuffer(op.getPart()).template getDefiningOp<LoadOp>())
      return emitError(op.getLoc(), "the launcher copies only dense parts of "
                                    "the arena; run snug-lower-copies first");
    format::SpillCopy copy = describeBox(
        symbols.lookup<SpilledOp>(op.getSymbol()), op.getOffsets(),
        part.getShape(), op.getSteps().value_or(ArrayRef<int64_t>()));
    copy.isToArena = std::is_same_v<Op, FetchOp>;
    copy.arenaOffsetBytes = getArenaOffsetBytes(op.getPart());
    copy.step = ++step;
    copy.location = formatPortableLocation(op.getLoc());
    entry.commands.emplace_back(std::move(copy));
    return success();
  }

  const EntryReferences &references;
  const SymbolTable &symbols;
  const Target &target;
  format::Entry entry;
  /// The number of the latest step.
  uint32_t step = 0;
  bool hasWrittenState = false;
  DenseMap<Value, uint32_t> lastWrites;
  DenseMap<Operation *, uint32_t> steps;
  /// Of uploads, by their positions among the commands.
  SmallVector<std::pair<size_t, DispatchOp>> soleReaders;
};

} // namespace

FailureOr<std::vector<EntryPlan>>
snug::addEntries(ModuleOp planned, const EntryReferences &references,
                 format::Program &table) {
  Target target = getTarget(planned);
  SymbolTable symbols(planned);
  std::vector<EntryPlan> plans;
  uint64_t arenaBytes = 0;
  for (auto function : planned.getOps<func::FuncOp>()) {
    FailureOr<EntryPlan> plan = readEntryPlan(function);
    if (failed(plan))
      return failure();
    FailureOr<format::Entry> entry =
        EntryBuilder(references, symbols, target).build(function, *plan);
    if (failed(entry))
      return failure();
    table.entries.push_back(std::move(*entry));
    arenaBytes = std::max(arenaBytes, plan->arenaBytes);
    plans.push_back(std::move(*plan));
  }
  for (auto spilled : planned.getOps<SpilledOp>())
    table.spillBytes =
        std::max(table.spillBytes,
                 spilled.getOffset() + *getSizeBytes(spilled.getTensorType()));
  uint64_t segmentBytes = format::getMaxSegmentBytes(target);
  table.blocks[arenaBlock] = {format::BlockKind::Arena, arenaBytes,
                              arenaBytes > segmentBytes ? segmentBytes : 0};
  return plans;
}
