//===- EmitProgram.cpp - Write a lowered module as a .snug file -----------===//

#include "snug/Emit/EmitProgram.h"

#include "mlir/Dialect/SPIRV/IR/SPIRVOps.h"
#include "mlir/Target/SPIRV/Serialization.h"
#include "snug/Analysis/EntryPoint.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Emit/ConstantEvaluator.h"
#include "snug/Format/DeviceBytes.h"
#include "snug/Passes/LaunchAttributes.h"

#include <spirv-tools/libspirv.hpp>

using namespace mlir;
using namespace snug;

/// Constants fill blocks of up to this size: few allocations, none of which is
/// hard to find room for.
constexpr uint64_t maxConstantBlockBytes = 256 << 20;
/// Kernels load whole vectors, so a binding ends on a multiple of this.
constexpr uint64_t vectorBytes = 16;
constexpr uint32_t arenaBlock = 0;

static format::ElementType getElementType(Type type) {
  using enum format::ElementType;
  if (type.isFloat())
    return type.isF16() ? F16 : type.isBF16() ? BF16 : type.isF32() ? F32 : F64;
  if (type.isInteger(1))
    return I1;
  return std::array{I8, I16, I32, I64}[llvm::Log2_64(getElementBytes(type))];
}

static std::vector<format::Tensor> describeTensors(ValueRange memrefs) {
  std::vector<format::Tensor> tensors;
  for (Value memref : memrefs) {
    auto type = cast<MemRefType>(memref.getType());
    tensors.push_back({getElementType(type.getElementType()),
                       {type.getShape().begin(), type.getShape().end()},
                       getArenaOffsetBytes(memref)});
  }
  return tensors;
}

static FailureOr<std::vector<uint32_t>>
serializeKernel(spirv::ModuleOp module) {
  SmallVector<uint32_t> words;
  if (failed(spirv::serialize(module, words)))
    return failure();
  std::string problem;
  spvtools::SpirvTools tools(SPV_ENV_VULKAN_1_1);
  tools.SetMessageConsumer([&](spv_message_level_t, const char *,
                               const spv_position_t &,
                               const char *message) { problem = message; });
  if (!tools.Validate(words.data(), words.size()))
    return emitError(module.getLoc(),
                     "internal error: the kernel for this op is invalid: ")
           << problem;
  return std::vector<uint32_t>(words.begin(), words.end());
}

namespace {
class ProgramEmitter {
public:
  ProgramEmitter(ModuleOp module, format::Writer &writer)
      : module(module), writer(writer), target(getTarget(module)),
        symbols(module), evaluator(module) {}

  FailureOr<EmittedProgram> run() {
    table.requirements.alignmentBytes = target.alignmentBytes;
    table.blocks.push_back({format::BlockKind::Arena, 0});
    for (auto entry : module.getOps<func::FuncOp>())
      if (failed(addEntry(entry)))
        return failure();

    table.blocks[arenaBlock].sizeBytes = report.arenaBytes;
    report.target = target.name;
    report.deviceBytes = format::getDeviceBytes(table, target);
    return EmittedProgram{std::move(table), std::move(report)};
  }

private:
  LogicalResult addEntry(func::FuncOp function) {
    FailureOr<EntryPlan> plan = readEntryPlan(function);
    if (failed(plan))
      return failure();
    if (plan->arenaBytes > target.maxAllocationBytes)
      return emitError(function.getLoc())
             << "@" << plan->name << " needs an arena of " << plan->arenaBytes
             << " bytes, but target '" << target.name << "' allocates at most "
             << target.maxAllocationBytes << " at once";

    format::Entry entry{plan->name};
    for (const PlannedBuffer &buffer : plan->buffers)
      entry.liveRanges.push_back(
          {buffer.offsetBytes, buffer.sizeBytes, buffer.lower, buffer.upper});
    uint32_t step = 0;
    for (Operation &op : function.getOps()) {
      if (auto receive = dyn_cast<ReceiveOp>(op)) {
        entry.inputs = describeTensors(receive.getInputs());
      } else if (auto deliver = dyn_cast<DeliverOp>(op)) {
        entry.results = describeTensors(deliver.getValues());
      } else if (isa<BarrierOp>(op)) {
        entry.commands.emplace_back(format::Barrier{});
      } else if (auto dispatch = dyn_cast<DispatchOp>(op)) {
        FailureOr<format::Dispatch> command =
            describeDispatch(dispatch, ++step);
        if (failed(command))
          return failure();
        entry.commands.emplace_back(std::move(*command));
      }
    }
    table.entries.push_back(std::move(entry));
    report.arenaBytes = std::max(report.arenaBytes, plan->arenaBytes);
    report.entries.push_back(std::move(*plan));
    return success();
  }

  FailureOr<format::Dispatch> describeDispatch(DispatchOp op, uint32_t step) {
    auto kernel = op.getKernel()
                      ? symbols.lookup<spirv::ModuleOp>(*op.getKernel())
                      : nullptr;
    if (!kernel)
      return emitError(op.getLoc(), "this dispatch has not been lowered");
    format::Dispatch dispatch{.step = step,
                              .location = formatLocation(op.getLoc())};
    for (Value root : op.getBindings()) {
      FailureOr<format::Range> range = getRange(root);
      if (failed(range))
        return failure();
      dispatch.bindings.push_back(*range);
      raise(table.requirements.bindingBytes, range->sizeBytes);
    }
    if (!kernelNumbers.contains(kernel) &&
        failed(addKernel(kernel, dispatch.bindings.size())))
      return failure();
    dispatch.kernel = kernelNumbers.lookup(kernel);
    llvm::copy(kernel->getAttrOfType<DenseI32ArrayAttr>(workgroupsAttrName)
                   .asArrayRef(),
               dispatch.workgroups.begin());
    for (auto [needed, count] : llvm::zip_equal(
             table.requirements.workgroupCount, dispatch.workgroups))
      raise(needed, count);
    return dispatch;
  }

  template <typename T>
  static void raise(T &limit, std::type_identity_t<T> value) {
    limit = std::max(limit, value);
  }

  LogicalResult addKernel(spirv::ModuleOp kernel, uint32_t bindingCount) {
    FailureOr<std::vector<uint32_t>> words = serializeKernel(kernel);
    if (failed(words))
      return failure();
    kernelNumbers[kernel] = table.kernels.size();
    table.kernels.push_back(
        {kernel.getName()->str(), std::move(*words), bindingCount});

    format::Requirements &needs = table.requirements;
    auto capabilities = kernel.getVceTriple()->getCapabilities();
    needs.int64 |= llvm::is_contained(capabilities, spirv::Capability::Int64);
    needs.float64 |=
        llvm::is_contained(capabilities, spirv::Capability::Float64);
    raise(needs.bindings, bindingCount);
    raise(needs.invocations,
          kernel->getAttrOfType<IntegerAttr>(invocationsAttrName).getInt());
    raise(needs.sharedBytes,
          kernel->getAttrOfType<IntegerAttr>(sharedBytesAttrName).getInt());
    return success();
  }

  FailureOr<format::Range> getRange(Value root) {
    uint64_t sizeBytes = llvm::alignTo(
        *getSizeBytes(cast<ShapedType>(root.getType())), vectorBytes);
    auto load = root.getDefiningOp<LoadOp>();
    if (!load)
      return format::Range{arenaBlock, getArenaOffsetBytes(root), sizeBytes};
    auto constant = symbols.lookup<ConstantOp>(load.getSymbol());
    if (!constantNumbers.contains(constant) && failed(addConstant(constant)))
      return failure();
    const format::Constant &placed =
        table.constants[constantNumbers.lookup(constant)];
    return format::Range{placed.block, placed.offsetBytes, sizeBytes};
  }

  LogicalResult addConstant(ConstantOp op) {
    FailureOr<ArrayRef<char>> bytes = evaluator.evaluate(op);
    if (failed(bytes))
      return failure();
    Result<format::StoredBytes> stored = writer.addConstant(
        std::as_bytes(std::span(bytes->data(), bytes->size())));
    if (!stored.ok())
      return emitError(UnknownLoc::get(op.getContext()),
                       stored.error().message);

    // Recipes that came out equal share their bytes on the device too.
    auto [number, isNew] = numberAtFileOffset.try_emplace(
        stored->fileOffsetBytes, table.constants.size());
    constantNumbers[op] = number->second;
    if (!isNew)
      return success();
    uint64_t slotBytes =
        llvm::alignTo(stored->sizeBytes, target.alignmentBytes);
    if (table.blocks.back().kind != format::BlockKind::Constants ||
        table.blocks.back().sizeBytes + slotBytes >
            std::min(maxConstantBlockBytes, target.maxAllocationBytes))
      table.blocks.push_back({format::BlockKind::Constants, 0});
    table.constants.push_back({op.getSymName().str(), *stored,
                               static_cast<uint32_t>(table.blocks.size() - 1),
                               table.blocks.back().sizeBytes});
    table.blocks.back().sizeBytes += slotBytes;
    report.constantBytes += slotBytes;
    report.constants.push_back({op.getSymName().str(),
                                formatLocation(op.getLoc()),
                                stored->sizeBytes});
    return success();
  }

  ModuleOp module;
  format::Writer &writer;
  Target target;
  SymbolTable symbols;
  ConstantEvaluator evaluator;
  format::Program table;
  Report report;
  DenseMap<Operation *, uint32_t> kernelNumbers, constantNumbers;
  DenseMap<uint64_t, uint32_t> numberAtFileOffset;
};
} // namespace

FailureOr<EmittedProgram> snug::emitProgram(ModuleOp module,
                                            format::Writer &writer) {
  return ProgramEmitter(module, writer).run();
}
