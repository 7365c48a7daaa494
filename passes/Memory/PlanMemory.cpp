//===- PlanMemory.cpp - Place the buffers of each function in one arena ---===//
// An entry point is a list of steps, which EntryPoints/ plans directly. Any
// other function may pass buffers through calls and control flow, which
// Functions/ follows. Both give the planner plain intervals.
//===----------------------------------------------------------------------===//

#include "Functions/PlanFunction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "snug/Analysis/Entry/EntryPoint.h"
#include "snug/Emit/HtmlReport.h"
#include "snug/Passes/Memory.h"
#include "snug/Support/AtomicFile.h"

namespace snug {
#define GEN_PASS_DEF_PLANMEMORYPASS
#include "snug/Passes/Memory.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

/// As upstream would lower it, but early enough for the buffer to be planned.
static void expandClone(bufferization::CloneOp clone) {
  auto type = dyn_cast<MemRefType>(clone.getType());
  if (!type)
    return;
  auto dense = MemRefType::get(type.getShape(), type.getElementType(),
                               AffineMap(), type.getMemorySpace());
  if (!memref::CastOp::areCastCompatible(dense, type))
    return;
  ImplicitLocOpBuilder builder(clone.getLoc(), clone);
  SmallVector<Value> sizes;
  for (int64_t dim : llvm::seq(type.getRank()))
    if (type.isDynamicDim(dim))
      sizes.push_back(memref::DimOp::create(builder, clone.getInput(), dim));
  Value copy = memref::AllocOp::create(builder, dense, sizes);
  memref::CopyOp::create(builder, clone.getInput(), copy);
  clone.replaceAllUsesWith(
      dense == type ? copy : memref::CastOp::create(builder, type, copy));
  clone.erase();
}

/// For the allocations that planning a function does not look at.
static void explainOtherAllocations(ModuleOp module, ModulePlanning &planning) {
  module.walk([&](Operation *op) {
    if (isAllocation(op) &&
        !isHostFunction(op->getParentOfType<FunctionOpInterface>()))
      planning.explainUnplanned(op->getLoc(),
                                "it is not in a 'func.func' of the host");
    if (isa<memref::ReallocOp, bufferization::CloneOp>(op) &&
        !planning.options.mayKeepHeap())
      planning.explainUnplanned(
          op->getLoc(), "'" + op->getName().getStringRef() + "' allocates it");
    // Such memory needs no heap, so it is never an error.
    TypeSwitch<Operation *>(op).Case<gpu::GPUFuncOp, gpu::LaunchOp>(
        [](auto kernel) {
          if (kernel.getNumWorkgroupAttributions() > 1)
            emitRemark(kernel.getLoc(),
                       "workgroup memory is not planned: the threads of a "
                       "workgroup may be at different ops at once");
        });
  });
}

static LogicalResult planEntryPointIn(func::FuncOp entry,
                                      ModulePlanning &planning) {
  if (failed(planEntryPoint(entry, planning.options)))
    return failure();
  if (!planning.options.keepsPlans)
    return success();
  FailureOr<EntryPlan> plan = readEntryPlan(entry);
  if (succeeded(plan))
    planning.plans.push_back(std::move(*plan));
  return plan;
}

static FailureOr<std::vector<EntryPlan>>
planModule(ModuleOp module, const ArenaOptions &options) {
  if (!options.mayKeepHeap())
    module.walk(expandClone);
  std::vector<FunctionRole> roles = assignRoles(module, options);
  ModulePlanning planning(module, options);
  explainOtherAllocations(module, planning);
  if (options.spansModule)
    findPlacedResults(roles, planning.flow);

  bool planned = true;
  for (const FunctionRole &role : roles)
    planned &= succeeded(isEntryPoint(role.function)
                             ? planEntryPointIn(role.function, planning)
                             : planFunction(role, planning));
  sizeSharedGlobals(planning);
  if (!planned || planning.hasRefused)
    return failure();
  return std::move(planning.plans);
}

static bool isPage(StringRef path) {
  return path.ends_with_insensitive(".html");
}

namespace {
struct PlanMemory : snug::impl::PlanMemoryPassBase<PlanMemory> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<ArenaOptions> options = readOptions();
    if (failed(options))
      return signalPassFailure();
    FailureOr<std::vector<EntryPlan>> plans =
        planModule(getOperation(), *options);
    if (failed(plans) || failed(writeReports(std::move(*plans))))
      signalPassFailure();
  }

  InFlightDiagnostic refuse() { return emitError(getOperation().getLoc()); }

  FailureOr<ArenaOptions> readOptions() {
    std::optional<planner::Method> method =
        planner::parseMethod(planner.getValue());
    if (!method)
      return refuse() << "unknown planner '" << planner.getValue()
                      << "'; choose best, none, greedy, nnvm, executorch or "
                         "nntrainer";
    if (!llvm::isPowerOf2_64(alignment) || !llvm::isUInt<32>(alignment))
      return refuse() << "the alignment must be a power of two below 2^32, "
                         "but is "
                      << alignment.getValue();
    if (scope != "function" && scope != "module")
      return refuse() << "unknown scope '" << scope.getValue()
                      << "'; choose function or module";
    auto place = StringSwitch<std::optional<Storage>>(storage)
                     .Case("heap", Storage::Heap)
                     .Case("global", Storage::Global)
                     .Case("argument", Storage::Argument)
                     .Default(std::nullopt);
    if (!place)
      return refuse() << "unknown storage '" << storage.getValue()
                      << "'; choose heap, global or argument";
    for (StringRef path : report)
      if (!isPage(path) && !path.ends_with_insensitive(".json"))
        return refuse() << "the name of report " << path
                        << " must end in .json or .html";
    return ArenaOptions{.planner = {.method = *method, .effort = effort},
                        .alignmentBytes = alignment,
                        .explain = explain,
                        .keepsPlans = !report.empty(),
                        .spansModule = scope == "module",
                        .storage = *place,
                        .strict = strict};
  }

  LogicalResult writeReports(std::vector<EntryPlan> plans) {
    Report contents = {.target = "host", .entries = std::move(plans)};
    // Callers first: an arena is at least as large as those that lie in it.
    llvm::stable_sort(contents.entries,
                      [](const auto &left, const auto &right) {
                        return left.arenaBytes > right.arenaBytes;
                      });
    if (!contents.entries.empty())
      contents.arenaBytes = contents.entries.front().arenaBytes;
    contents.deviceBytes = contents.arenaBytes;

    std::vector<AtomicFile> files;
    for (const std::string &path : report) {
      // A pass is not told its input file, and a location could name any file.
      std::string text = isPage(path) ? formatHtml(contents, {}, planner)
                                      : formatJson(contents);
      Result<AtomicFile> file = AtomicFile::create(path);
      if (!file.ok())
        return refuse() << file.error().message;
      if (Status written = file->writeAt(0, std::as_bytes(std::span(text)));
          !written.ok())
        return refuse() << written.error().message;
      files.push_back(std::move(*file));
    }
    for (AtomicFile &file : files)
      if (Status committed = file.commit(); !committed.ok())
        return refuse() << committed.error().message;
    return success();
  }
};
} // namespace
