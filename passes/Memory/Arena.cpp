//===- Arena.cpp - What all planning of arenas shares ---------------------===//

#include "Arena.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace snug;

FailureOr<planner::Plan> snug::checkPlan(Operation *owner,
                                         Result<planner::Plan> plan) {
  if (!plan.ok())
    return emitError(owner->getLoc(), "cannot plan the arena: ")
           << plan.error().message;
  if (!llvm::isUInt<63>(plan->arenaBytes))
    return emitError(owner->getLoc(), "the arena would take ")
           << plan->arenaBytes << " bytes, which is 2^63 or more";
  return std::move(*plan);
}

InFlightDiagnostic snug::explainArena(Location location,
                                      const planner::Plan &plan,
                                      uint64_t noReuseBytes) {
  return emitRemark(
      location,
      llvm::formatv("arena of {0} bytes{1}; lower bound {2}; without reuse {3}",
                    plan.arenaBytes, plan.optimal ? " (optimal)" : "",
                    plan.lowerBoundBytes, noReuseBytes));
}

bool snug::isArena(Operation *alloc) {
  auto onHost = dyn_cast<memref::AllocOp>(alloc);
  return isa<func::FuncOp>(alloc->getParentOp()) &&
         alloc->getBlock()->isEntryBlock() &&
         (!onHost || onHost.getAlignment()) && alloc->getNumOperands() == 0 &&
         llvm::any_of(alloc->getUsers(), llvm::IsaPred<memref::ViewOp>) &&
         llvm::all_of(
             alloc->getUsers(),
             llvm::IsaPred<memref::ViewOp, memref::DeallocOp, gpu::DeallocOp,
                           memref::ExtractAlignedPointerAsIndexOp>);
}

memref::AllocOp snug::createArena(func::FuncOp function, uint64_t sizeBytes,
                                  uint64_t alignmentBytes,
                                  Attribute memorySpace) {
  auto builder = OpBuilder::atBlockBegin(&function.front());
  auto type = MemRefType::get(static_cast<int64_t>(sizeBytes),
                              builder.getI8Type(), AffineMap(), memorySpace);
  return memref::AllocOp::create(builder, function.getLoc(), type,
                                 builder.getI64IntegerAttr(alignmentBytes));
}

Value snug::createView(OpBuilder &builder, Location location, MemRefType type,
                       Value arena, uint64_t offsetBytes, ValueRange sizes) {
  Value shift = arith::ConstantIndexOp::create(builder, location, offsetBytes);
  return memref::ViewOp::create(builder, location, type, arena, shift, sizes);
}
