//===- LowerToSPIRV.cpp - Generate each kernel by its schedule ------------===//

#include "ConvertKernel.h"
#include "Schedules.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SPIRV/IR/SPIRVDialect.h"
#include "mlir/Dialect/SPIRV/IR/TargetAndABI.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Passes/LaunchAttributes.h"
#include "snug/Passes/SPIRV.h"

namespace snug {
#define GEN_PASS_DEF_LOWERTOSPIRVPASS
#include "snug/Passes/SPIRV.h.inc"
} // namespace snug

using namespace mlir;
using namespace snug;

static bool isReadable(Operation *op) {
  if (llvm::none_of(op->getResultTypes(), llvm::IsaPred<TensorType>))
    return true;
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return isa<SplatElementsAttr>(constant.getValue());
  return isReshape(op) ||
         isa<linalg::GenericOp, tensor::PadOp, tensor::ConcatOp,
             tensor::ExtractSliceOp, tensor::InsertSliceOp, tensor::SplatOp,
             tensor::EmptyOp, tensor::FromElementsOp>(op);
}

/// The kernel may have been written by hand.
static LogicalResult checkBody(KernelOp kernel) {
  Block &body = kernel.getBody().front();
  Operation *yield = body.getTerminator();
  if (yield->getNumOperands() != 1 || countElements(yield->getOperand(0)) == 0)
    return emitError(kernel.getLoc(),
                     "a kernel needs one result, with elements");
  for (Operation &op : body)
    if (!isReadable(&op))
      return emitError(op.getLoc())
             << "a kernel cannot hold '" << op.getName() << "'";
  return success();
}

static LogicalResult buildSchedule(KernelContext &context, Schedule schedule) {
  if (schedule == Schedule::Elementwise) {
    buildElementwise(context);
    return success();
  }
  SmallVector<linalg::GenericOp> reductions = getReductions(context.body);
  std::optional<RowMap> rows = RowMap::ofBody(context.body);
  if (!rows || !llvm::all_of(reductions, Accumulation::match))
    return failure();
  if (schedule == Schedule::Row) {
    buildRows(context, *rows);
    return success();
  }

  std::optional<Contraction> contraction =
      Contraction::match(reductions.front());
  if (!contraction || reductions.size() != 1 ||
      rows->getColumnCount(context.result) != 1)
    return failure();
  ContractionTerms terms(context, *contraction, *rows);
  if (schedule == Schedule::MatrixVector &&
      chooseSchedule(reductions.front(), context.builder.getTarget()) !=
          schedule)
    return failure();
  if (schedule == Schedule::MatrixVector)
    buildMatrixVector(terms);
  else if (context.builder.getTarget().tiling == Tiling::Cpu)
    buildRegisterTiles(terms);
  else
    buildSharedTiles(terms);
  return success();
}

static int64_t estimateWork(KernelContext &context) {
  int64_t work = countElements(context.result);
  for (linalg::GenericOp op : getReductions(context.body))
    work += llvm::product_of(op.getStaticLoopRanges());
  return work;
}

static LogicalResult lowerKernel(KernelOp kernel, const Target &target) {
  if (failed(checkBody(kernel)))
    return failure();
  Location location = kernel.getLoc();
  OwningOpRef<ModuleOp> scratch = ModuleOp::create(location);
  auto builder = OpBuilder::atBlockBegin(scratch->getBody());
  auto kernels = gpu::GPUModuleOp::create(builder, location, "kernels");
  builder.setInsertionPointToStart(kernels.getBody());
  auto function = gpu::GPUFuncOp::create(builder, location, kernel.getSymName(),
                                         builder.getFunctionType({}, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                    builder.getUnitAttr());

  KernelContext context(kernel, function, target);
  if (failed(buildSchedule(context, kernel.getSchedule())))
    return emitError(location)
           << "this body does not suit the "
           << stringifySchedule(kernel.getSchedule()) << " schedule";
  context.buffers.finish();
  const Launch &launch = context.builder.getLaunch();
  if (launch.workgroups.back() > int64_t(target.maxWorkgroupCount))
    return emitError(location) << "this op needs more workgroups than target '"
                               << target.name << "' can launch";
  function->setAttr(spirv::getEntryPointABIAttrName(),
                    spirv::getEntryPointABIAttr(builder.getContext(),
                                                {launch.invocations, 1, 1}));
  if (failed(legalizeArithmetic(function, target)))
    return failure();
  FailureOr<spirv::ModuleOp> module = convertToSPIRV(kernels, target);
  if (failed(module))
    return failure();

  module->setSymName(kernel.getSymName());
  (*module)->setAttr(workgroupsAttrName,
                     builder.getDenseI32ArrayAttr(launch.workgroups));
  (*module)->setAttr(invocationsAttrName,
                     builder.getI64IntegerAttr(launch.invocations));
  (*module)->setAttr(sharedBytesAttrName,
                     builder.getI64IntegerAttr(launch.sharedBytes));
  (*module)->setAttr(workAttrName,
                     builder.getI64IntegerAttr(estimateWork(context)));
  (*module)->moveBefore(kernel);
  kernel.erase();
  return success();
}

namespace {
struct LowerToSPIRVPass : snug::impl::LowerToSPIRVPassBase<LowerToSPIRVPass> {
  void runOnOperation() override {
    Target target = getTarget(getOperation());
    for (auto kernel :
         llvm::make_early_inc_range(getOperation().getOps<KernelOp>()))
      if (failed(lowerKernel(kernel, target)))
        signalPassFailure();
  }
};
} // namespace
