//===- PlanEntryPoint.cpp - Plan the arena of an entry point --------------===//
// Sizes are rounded up to the target's alignment, so that no gap is too small
// to use and the lower bound can be met.
//===----------------------------------------------------------------------===//

#include "../Arena.h"

#include "Copies.h"
#include "snug/Analysis/Entry/EntryPoint.h"
#include "snug/Analysis/EntryPlan.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/Snug.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Format/DeviceBytes.h"
#include "snug/Planner/Segments.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace snug;

static LogicalResult placeBuffers(func::FuncOp entry,
                                  const EntryLiveness &liveness,
                                  const ArenaOptions &options) {
  Target target = getTarget(entry);
  uint64_t granuleBytes = target.alignmentBytes;
  uint64_t alignmentBytes = std::max(granuleBytes, options.alignmentBytes);
  std::vector<planner::Buffer> buffers;
  for (auto [root, steps] : liveness.buffers) {
    uint64_t sizeBytes = *getSizeBytes(cast<ShapedType>(root.getType()));
    buffers.push_back({steps.lower, steps.upper,
                       llvm::alignTo(sizeBytes, granuleBytes), alignmentBytes});
  }
  FailureOr<planner::Plan> plan =
      checkPlan(entry, planner::plan(buffers, options.planner));
  if (failed(plan))
    return failure();
  *plan = planner::fitSegments(buffers, std::move(*plan),
                               format::getMaxSegmentBytes(target));

  eraseUnusedBuffers(entry);
  IRRewriter rewriter(entry.getContext());
  memref::AllocOp arena = createArena(entry, plan->arenaBytes, alignmentBytes);
  if (plan->optimal)
    attr::optimal.mark(arena);
  for (auto [root, offsetBytes] :
       llvm::zip(liveness.buffers.keys(), plan->offsets)) {
    auto alloc = root.getDefiningOp<memref::AllocOp>();
    rewriter.setInsertionPoint(alloc);
    rewriter.replaceOp(alloc, createView(rewriter, alloc.getLoc(),
                                         alloc.getType(), arena, offsetBytes));
  }
  return success();
}

static LogicalResult explain(func::FuncOp entry) {
  FailureOr<EntryPlan> plan = readEntryPlan(entry);
  if (failed(plan))
    return failure();
  InFlightDiagnostic remark =
      explainArena(entry.getLoc(),
                   {.arenaBytes = plan->arenaBytes,
                    .lowerBoundBytes = plan->lowerBoundBytes,
                    .optimal = plan->optimal},
                   plan->noReuseBytes);
  for (const PlannedBuffer &buffer : plan->buffers) {
    Diagnostic &note = remark.attachNote();
    note << llvm::formatv("{0} from {1}: {2} bytes at {3}, steps {4} to {5}",
                          buffer.name, buffer.location, buffer.sizeBytes,
                          buffer.offsetBytes, buffer.lower, buffer.upper - 1);
    if (!buffer.aliases.empty())
      note << ", also holds " + llvm::join(buffer.aliases, ", ");
  }
  return success();
}

LogicalResult snug::planEntryPoint(func::FuncOp entry,
                                   const ArenaOptions &options) {
  FailureOr<EntryLiveness> liveness = computeEntryLiveness(entry);
  if (failed(liveness))
    return failure();
  bool isPlanned =
      entry.walk([](memref::ViewOp) { return WalkResult::interrupt(); })
          .wasInterrupted();
  if (isPlanned ? failed(findArena(entry, *liveness))
                : failed(placeBuffers(entry, *liveness, options)))
    return failure();
  return options.explain ? explain(entry) : success();
}
