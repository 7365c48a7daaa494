//===- Kernels.cpp - Put lowered kernels into the table -------------------===//

#include "Kernels.h"

#include "mlir/Target/SPIRV/Serialization.h"
#include "snug/Dialect/Annotations.h"
#include "snug/Dialect/TargetAttribute.h"
#include "snug/Format/Features.h"

#include <spirv-tools/libspirv.hpp>

using namespace mlir;
using namespace snug;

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

LogicalResult snug::addKernel(spirv::ModuleOp kernel, uint32_t bindingCount,
                              format::Program &table) {
  FailureOr<std::vector<uint32_t>> words = serializeKernel(kernel);
  if (failed(words))
    return failure();
  table.kernels.push_back(
      {kernel.getName()->str(), std::move(*words), bindingCount});

  format::Requirements &needs = table.requirements;
  auto capabilities = kernel.getVceTriple()->getCapabilities();
  for (const Feature &feature : deviceFeatures)
    needs.*feature.isNeeded |= llvm::is_contained(
        capabilities, *spirv::symbolizeCapability(feature.spirvCapability));
  if (Target target = getTarget(kernel); target.joinsLoads)
    needs.subgroupSize = target.subgroupSize;
  raiseTo(needs.bindings, bindingCount);
  raiseTo(needs.invocations, attr::invocations.get(kernel).getInt());
  raiseTo(needs.sharedBytes, attr::sharedBytes.get(kernel).getInt());
  return success();
}
