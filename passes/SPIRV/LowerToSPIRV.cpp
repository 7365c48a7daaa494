//===- LowerToSPIRV.cpp - Generate each kernel by its schedule ------------===//

#include "Convert/ConvertKernel.h"
#include "snug/Schedules/Schedules.h"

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
static LogicalResult checkBody(KernelOp kernel, const Target &target) {
  Block &body = kernel.getBody().front();
  Operation *yield = body.getTerminator();
  if (yield->getNumOperands() != 1 || countElements(yield->getOperand(0)) == 0)
    return emitError(kernel.getLoc(),
                     "a kernel needs one result, with elements");
  for (Operation &op : body)
    if (!isReadable(&op))
      return emitError(op.getLoc())
             << "a kernel cannot hold '" << op.getName() << "'";
  if (!suitsSchedule(body, kernel.getSchedule(), target))
    return emitError(kernel.getLoc())
           << "this body does not suit the "
           << stringifySchedule(kernel.getSchedule()) << " schedule";
  return success();
}

static void buildSchedule(KernelContext &context, Schedule schedule) {
  if (schedule == Schedule::Elementwise)
    return buildElementwise(context);
  RowMap rows = *RowMap::ofBody(context.body, schedule);
  if (schedule == Schedule::Row)
    return buildRows(context, rows);
  Contraction contraction =
      *Contraction::match(getReductions(context.body).back());
  ContractionTerms terms(context, contraction, rows);
  if (schedule == Schedule::Attention)
    return buildAttention(terms, *Attention::ofBody(context.body));
  if (schedule == Schedule::MatrixVector)
    return buildMatrixVector(terms);
  buildTiles(terms);
}

static LogicalResult lowerKernel(KernelOp kernel, const Target &target) {
  if (failed(checkBody(kernel, target)))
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
  buildSchedule(context, kernel.getSchedule());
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
                     builder.getI64IntegerAttr(countWork(context.body)));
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
