//===- EmitProgram.cpp - Write a lowered module as a .snug file -----------===//

#include "snug/Emit/EmitProgram.h"

#include "ConstantStore.h"
#include "Kernels.h"
#include "snug/Analysis/Entry/EntryPoint.h"
#include "snug/Analysis/Entry/EntryTable.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Format/DeviceBytes.h"
#include "snug/Format/Sizes.h"

using namespace mlir;
using namespace snug;

/// Ahead of any writing, which may take minutes.
static LogicalResult checkBufferSizes(ModuleOp module, const Target &target) {
  uint64_t maxBytes = format::getMaxSegmentBytes(target);
  auto check = [&](Location location, Type type) -> LogicalResult {
    uint64_t sizeBytes = *getSizeBytes(cast<ShapedType>(type));
    if (sizeBytes <= maxBytes)
      return success();
    return emitError(location)
           << "this tensor takes " << sizeBytes << " bytes, but target '"
           << target.name << "' allocates at most " << maxBytes << " at once";
  };
  for (auto state : module.getOps<StateOp>())
    if (failed(check(state.getLoc(), state.getType())))
      return failure();
  for (auto function : module.getOps<func::FuncOp>()) {
    FailureOr<EntryLiveness> liveness = computeEntryLiveness(function);
    if (failed(liveness))
      return failure();
    SmallVector<Value> roots(liveness->buffers.keys());
    for (Operation *step : liveness->steps)
      if (auto dispatch = dyn_cast<DispatchOp>(step))
        llvm::append_range(roots, dispatch.getBindings());
    for (Value root : roots)
      if (failed(check(root.getLoc(), root.getType())))
        return failure();
  }
  return success();
}

/// Also raises the table's requirements to the dispatch's.
static void completeDispatch(spirv::ModuleOp kernel, format::Dispatch &dispatch,
                             format::Program &table) {
  dispatch.work = attr::work.get(kernel).getInt();
  llvm::copy(attr::workgroups.get(kernel).asArrayRef(),
             dispatch.workgroups.begin());
  for (auto [needed, count] :
       llvm::zip_equal(table.requirements.workgroupCount, dispatch.workgroups))
    raiseTo(needed, count);
  for (const format::Range &range : dispatch.bindings)
    raiseTo(table.requirements.bindingBytes, range.sizeBytes);
}

LogicalResult snug::emitLoneKernel(ModuleOp module, format::Dispatch &dispatch,
                                   format::Program &table) {
  spirv::ModuleOp kernel = *module.getOps<spirv::ModuleOp>().begin();
  dispatch.kernel = table.kernels.size();
  if (failed(addKernel(kernel, dispatch.bindings.size(), table)))
    return failure();
  completeDispatch(kernel, dispatch, table);
  return success();
}

namespace {

class ProgramEmitter {
public:
  ProgramEmitter(ModuleOp module, format::Writer &writer,
                 const EmitOptions &options)
      : module(module), target(getTarget(module)), symbols(module),
        program{startTable(target)},
        constants(module, writer, options, program) {}

  FailureOr<EmittedProgram> run() {
    auto &[table, report] = program;
    if (failed(checkBufferSizes(module, target)) ||
        failed(constants.addStates()))
      return failure();
    FailureOr<std::vector<EntryPlan>> plans =
        addEntries(module,
                   {[&](LoadOp load) { return constants.getPlace(load); },
                    [&](LoadOp load) { return constants.getStreamed(load); },
                    [&](DispatchOp op, format::Dispatch &dispatch) {
                      return setKernel(op, dispatch);
                    }},
                   table);
    if (failed(plans))
      return failure();
    if (uint64_t count = format::countAllocations(table, target);
        count > target.maxAllocationCount)
      return emitError(module.getLoc())
             << "the program needs " << count << " allocations of up to "
             << target.maxAllocationBytes << " bytes, but target '"
             << target.name << "' allows " << target.maxAllocationCount;

    report.target = target.name;
    report.entries = std::move(*plans);
    for (const format::Entry &entry : table.entries)
      for (const format::Size &size : entry.sizes)
        if (format::isNamed(size))
          report.sizes.emplace(entry.name, size);
    report.constantBytes =
        format::sumBlockBytes(table, format::BlockKind::Constants);
    report.stateBytes = format::sumBlockBytes(table, format::BlockKind::State);
    report.spilledBytes = table.spillBytes;
    for (const format::Entry &entry : table.entries)
      report.traffic[entry.name] = format::measureTraffic(entry);
    report.arenaBytes = format::getArenaBytes(table);
    report.deviceBytes = format::getDeviceBytes(table, target);
    return std::move(program);
  }

private:
  LogicalResult setKernel(DispatchOp op, format::Dispatch &dispatch) {
    auto kernel = op.getKernel()
                      ? symbols.lookup<spirv::ModuleOp>(*op.getKernel())
                      : nullptr;
    if (!kernel)
      return emitError(op.getLoc(), "this dispatch has not been lowered");
    format::Program &table = program.table;
    auto [number, isNew] =
        kernelNumbers.try_emplace(kernel, table.kernels.size());
    if (isNew && failed(addKernel(kernel, dispatch.bindings.size(), table)))
      return failure();
    dispatch.kernel = number->second;
    completeDispatch(kernel, dispatch, table);
    return success();
  }

  ModuleOp module;
  Target target;
  SymbolTable symbols;
  EmittedProgram program;
  ConstantStore constants;
  DenseMap<Operation *, uint32_t> kernelNumbers;
};

} // namespace

FailureOr<EmittedProgram> snug::emitProgram(ModuleOp module,
                                            format::Writer &writer,
                                            const EmitOptions &options) {
  return ProgramEmitter(module, writer, options).run();
}
