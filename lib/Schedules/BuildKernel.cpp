//===- BuildKernel.cpp - From a kernel to loops and accesses --------------===//

#include "snug/Schedules/BuildKernel.h"

#include "Kernel/WorkgroupGuard.h"

#include "snug/Dialect/Algorithms.h"
#include "snug/Dialect/Annotations.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace snug;

/// Debian's lavapipe silently ends a shader's loops after this many trips.
constexpr int64_t maxTripCount = 65535;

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

LogicalResult snug::checkKernel(KernelOp kernel, const Target &target) {
  Block &body = kernel.getBody().front();
  Operation *yield = body.getTerminator();
  if (yield->getNumOperands() == 0 ||
      llvm::any_of(yield->getOperands(),
                   [](Value result) { return countElements(result) == 0; }))
    return emitError(kernel.getLoc(),
                     "a kernel needs results, each with elements");
  const ScheduleRules &rules = getRules(kernel.getSchedule());
  for (Operation &op : body)
    if (!isReadable(&op) && !(&op == findSweep(body) && rules.takes(&op)))
      return emitError(op.getLoc())
             << "a kernel cannot hold '" << op.getName() << "'";
  if (!rules.suits(body, target))
    return emitError(kernel.getLoc())
           << "this body does not suit the "
           << stringifySchedule(kernel.getSchedule()) << " schedule";
  return success();
}

SmallVector<ConfigCandidate>
snug::rankConfigs(KernelOp kernel, const Target &target, double share) {
  // The bytes that are worth as much as all of a call's time. Who names a
  // budget cares more for memory.
  double worthBytes = attr::budget.isOn(kernel->getParentOp()) ? 12e6 : 200e6;
  SmallVector<ConfigCandidate> candidates =
      getRules(kernel.getSchedule()).listConfigs(kernel, target);
  double least = std::ranges::min(candidates, {}, &ConfigCandidate::cost).cost;
  std::ranges::stable_sort(candidates, {}, [&](const ConfigCandidate &each) {
    return share * each.cost + least * each.driverBytes / worthBytes;
  });
  return candidates;
}

static ConfigAttr chooseConfig(KernelOp kernel, const Target &target,
                               double share = 1) {
  return convertToAttribute(kernel.getContext(),
                            rankConfigs(kernel, target, share).front().config);
}

LogicalResult snug::configureKernel(KernelOp kernel, const Target &target,
                                    double share) {
  if (failed(checkKernel(kernel, target)))
    return failure();
  if (!attr::config.isOn(kernel))
    attr::config.set(kernel, chooseConfig(kernel, target, share));
  return success();
}

/// Empty if the kernel is within the target's limits.
static std::string findExcess(KernelOp kernel, const KernelBuilder &builder) {
  const Target &target = builder.getTarget();
  const Launch &launch = builder.getLaunch();
  if (launch.invocations > int64_t(target.maxInvocations))
    return llvm::formatv("it needs {0} invocations, but target '{1}' has {2}",
                         launch.invocations, target.name,
                         target.maxInvocations);
  // The schedule's own choice answers for its loops and its shared memory.
  bool loopsTooLong = builder.getTripCount() > maxTripCount;
  if ((!loopsTooLong && launch.sharedBytes <= target.maxSharedBytes) ||
      attr::config.get(kernel) == chooseConfig(kernel, target))
    return "";
  if (loopsTooLong)
    return llvm::formatv(
        "an invocation would loop {0} times, and the limit is {1}",
        builder.getTripCount(), maxTripCount);
  return llvm::formatv(
      "it needs {0} bytes of shared memory, but target '{1}' has {2}",
      launch.sharedBytes, target.name, target.maxSharedBytes);
}

FailureOr<Launch> snug::buildKernel(KernelOp kernel, gpu::GPUFuncOp function,
                                    const Target &target) {
  KernelContext context(kernel, function, target);
  ConfigReader config(attr::config.get(kernel));
  buildGuarded(context,
               [&] { getRules(kernel.getSchedule()).build(context, config); });
  context.buffers.finish();

  std::string fault = config.findFault();
  if (fault.empty())
    fault = findExcess(kernel, context.builder);
  if (!fault.empty())
    return emitError(kernel.getLoc()) << "cannot obey the configuration of @"
                                      << kernel.getSymName() << ": " << fault;
  const Launch &launch = context.builder.getLaunch();
  if (launch.workgroups.back() > int64_t(target.maxWorkgroupCount))
    return emitError(kernel.getLoc())
           << "this op needs more workgroups than target '" << target.name
           << "' can launch";
  return launch;
}
