//===- Forwarding.cpp - Values that control flow passes on ----------------===//
// `RegionBranchOpInterface` does not promise that regions run one at a time:
// `scf.parallel` and `async.execute` implement it too. So the dialects that are
// trusted are listed.
//===----------------------------------------------------------------------===//

#include "snug/Analysis/Buffers/Forwarding.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/OpenMP/OpenMPDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"

using namespace mlir;
using namespace snug;

static bool isEnclosedOpenMP(Operation *op) {
  return isa<omp::ParallelOp, omp::WsloopOp, omp::SimdOp, omp::LoopNestOp,
             omp::SectionsOp, omp::SectionOp, omp::SingleOp, omp::MasterOp,
             omp::CriticalOp>(op);
}

RegionOrder snug::getRegionOrder(Operation *op) {
  auto launch = dyn_cast<gpu::LaunchOp>(op);
  if ((launch && !launch.getAsyncToken()) || isEnclosedOpenMP(op))
    return RegionOrder::Enclosed;
  if (!isa_and_present<affine::AffineDialect, linalg::LinalgDialect,
                       memref::MemRefDialect, scf::SCFDialect,
                       vector::VectorDialect>(op->getDialect()))
    return RegionOrder::Unknown;
  if (isa<RegionBranchOpInterface>(op) &&
      !op->hasTrait<OpTrait::HasParallelRegion>())
    return RegionOrder::Sequential;
  return RegionOrder::Enclosed;
}

SmallVector<Value> snug::getForwardedValues(OpOperand &operand) {
  Operation *op = operand.getOwner();
  if (auto branch = dyn_cast<BranchOpInterface>(op)) {
    if (auto argument =
            branch.getSuccessorBlockArgument(operand.getOperandNumber()))
      return {*argument};
    return {};
  }

  RegionBranchPoint point = RegionBranchPoint::parent();
  if (auto terminator = dyn_cast<RegionBranchTerminatorOpInterface>(op)) {
    point = terminator;
    op = op->getParentOp();
  }
  if (getRegionOrder(op) != RegionOrder::Sequential)
    return {};
  RegionBranchSuccessorMapping mapping;
  cast<RegionBranchOpInterface>(op).getSuccessorOperandInputMapping(mapping,
                                                                    point);
  return mapping.lookup(&operand);
}
