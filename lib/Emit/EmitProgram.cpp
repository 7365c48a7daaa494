//===- EmitProgram.cpp - Write a lowered module as a .snug file -----------===//

#include "snug/Emit/EmitProgram.h"

#include "ConstantStore.h"
#include "Kernels.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "snug/Analysis/EntryPoint.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Format/DeviceBytes.h"
#include "snug/Passes/LaunchAttributes.h"

using namespace mlir;
using namespace snug;

/// Kernels load whole vectors, so a binding ends on a multiple of this.
constexpr uint64_t vectorBytes = 16;
constexpr uint32_t arenaBlock = 0;

static format::Tensor describeInArena(Value memref) {
  format::Tensor tensor = describeTensor(memref.getType());
  tensor.offsetBytes = getArenaOffsetBytes(memref);
  return tensor;
}

namespace {

class ProgramEmitter {
public:
  ProgramEmitter(ModuleOp module, format::Writer &writer,
                 const EmitOptions &options)
      : module(module), target(getTarget(module)), symbols(module),
        constants(module, writer, options, program) {}

  FailureOr<EmittedProgram> run() {
    auto &[table, report] = program;
    table.requirements.alignmentBytes = target.alignmentBytes;
    table.blocks.push_back({format::BlockKind::Arena, 0});
    if (failed(constants.addStates()))
      return failure();
    for (auto function : module.getOps<func::FuncOp>())
      if (failed(addEntry(function)))
        return failure();
    table.blocks[arenaBlock].sizeBytes = report.arenaBytes;
    report.target = target.name;
    report.deviceBytes = format::getDeviceBytes(table, target);
    return std::move(program);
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

    entry = {plan->name};
    step = 0;
    hasWrittenState = false;
    for (const PlannedBuffer &buffer : plan->buffers)
      entry.liveRanges.push_back(
          {buffer.offsetBytes, buffer.sizeBytes, buffer.lower, buffer.upper});
    if (failed(addCommands(function.front())))
      return failure();
    program.table.entries.push_back(std::move(entry));
    raiseTo(program.report.arenaBytes, plan->arenaBytes);
    program.report.entries.push_back(std::move(*plan));
    return success();
  }

  void addSignature(DeliverOp deliver) {
    ReceiveOp receive = *deliver->getBlock()->getOps<ReceiveOp>().begin();
    for (Value input : receive.getInputs())
      entry.inputs.emplace_back(describeInArena(input)).donated =
          !llvm::is_contained(deliver.getKept(), input);
    for (Value result : deliver.getValues())
      entry.results.push_back(describeInArena(result));
  }

  LogicalResult addCommands(Block &block) {
    for (Operation &op : block) {
      if (auto deliver = dyn_cast<DeliverOp>(op)) {
        addSignature(deliver);
      } else if (isa<BarrierOp>(op)) {
        entry.commands.emplace_back(format::Barrier{});
      } else if (auto expose = dyn_cast<ExposeOp>(op)) {
        std::string name = expose.getLabel().str();
        entry.exposed.push_back({name, describeInArena(expose.getValue())});
        entry.commands.emplace_back(format::StopPoint{name, hasWrittenState});
      } else if (auto dispatch = dyn_cast<DispatchOp>(op)) {
        if (failed(addDispatch(dispatch)))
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
    auto kernel = op.getKernel()
                      ? symbols.lookup<spirv::ModuleOp>(*op.getKernel())
                      : nullptr;
    if (!kernel)
      return emitError(op.getLoc(), "this dispatch has not been lowered");
    format::Program &table = program.table;
    format::Dispatch dispatch{.step = ++step,
                              .location = formatLocation(op.getLoc())};
    for (Value root : op.getBindings()) {
      FailureOr<format::Range> range = getRange(root);
      if (failed(range))
        return failure();
      dispatch.bindings.push_back(*range);
      raiseTo(table.requirements.bindingBytes, range->sizeBytes);
    }
    for (Value output : op.getOutputs())
      hasWrittenState |= isStateLoad(getRootBuffer(output).getDefiningOp());

    auto [number, isNew] =
        kernelNumbers.try_emplace(kernel, table.kernels.size());
    if (isNew && failed(addKernel(kernel, dispatch.bindings.size(), table)))
      return failure();
    dispatch.kernel = number->second;
    dispatch.work = kernel->getAttrOfType<IntegerAttr>(workAttrName).getInt();
    llvm::copy(kernel->getAttrOfType<DenseI32ArrayAttr>(workgroupsAttrName)
                   .asArrayRef(),
               dispatch.workgroups.begin());
    for (auto [needed, count] : llvm::zip_equal(
             table.requirements.workgroupCount, dispatch.workgroups))
      raiseTo(needed, count);
    entry.commands.emplace_back(std::move(dispatch));
    return success();
  }

  FailureOr<format::Range> getRange(Value root) {
    auto load = root.getDefiningOp<LoadOp>();
    FailureOr<format::Range> range =
        load ? constants.getPlace(load)
             : format::Range{arenaBlock, getArenaOffsetBytes(root)};
    if (succeeded(range))
      range->sizeBytes = llvm::alignTo(
          *getSizeBytes(cast<ShapedType>(root.getType())), vectorBytes);
    return range;
  }

  ModuleOp module;
  Target target;
  SymbolTable symbols;
  EmittedProgram program;
  ConstantStore constants;
  DenseMap<Operation *, uint32_t> kernelNumbers;

  /// The entry point being added, and its latest step.
  format::Entry entry;
  uint32_t step = 0;
  bool hasWrittenState = false;
};

} // namespace

FailureOr<EmittedProgram> snug::emitProgram(ModuleOp module,
                                            format::Writer &writer,
                                            const EmitOptions &options) {
  return ProgramEmitter(module, writer, options).run();
}
