//===- Requirements.cpp - Whether a device can run a program --------------===//

#include "Requirements.h"

#include "snug/Format/DeviceBytes.h"
#include "snug/Format/Features.h"

#include <algorithm>

namespace snug::runtime {

Status checkRequirements(const format::Program &program, const Target &device,
                         bool isBorrowed) {
  const format::Requirements &needs = program.requirements;
  std::string unmet;
  auto report = [&](const std::string &need) {
    unmet += (unmet.empty() ? "" : ", ") + need;
  };
  auto checkLimit = [&](const std::string &what, uint64_t needed,
                        uint64_t offered) {
    if (needed > offered)
      report(std::to_string(needed) + " " + what + " (the limit is " +
             std::to_string(offered) + ")");
  };

  for (const Feature &feature : deviceFeatures)
    if (needs.*feature.isNeeded && !(device.*feature.isOffered))
      report(std::string(feature.vulkanName));
  checkLimit("bindings", needs.bindings, device.maxBindings);
  checkLimit("invocations per workgroup", needs.invocations,
             device.maxInvocations);
  checkLimit("bytes of shared memory", needs.sharedBytes,
             device.maxSharedBytes);
  checkLimit("workgroups along one axis",
             std::ranges::max(needs.workgroupCount), device.maxWorkgroupCount);
  checkLimit("bytes in one binding", needs.bindingBytes,
             device.maxBindingBytes);
  uint64_t largestBlockBytes = 0;
  for (const format::Block &block : program.blocks)
    if (block.kind != format::BlockKind::External)
      largestBlockBytes =
          std::max(largestBlockBytes, format::getSegmentBytes(block, 0));
  checkLimit("bytes in one allocation", largestBlockBytes,
             device.maxAllocationBytes);
  checkLimit("allocations", format::countAllocations(program, device),
             device.maxAllocationCount);
  if (needs.alignmentBytes < device.alignmentBytes)
    report("an alignment of " + std::to_string(needs.alignmentBytes) +
           " bytes (the least is " + std::to_string(device.alignmentBytes) +
           ")");
  if (needs.subgroupSize != 0 && needs.subgroupSize != device.subgroupSize)
    report("subgroups of " + std::to_string(needs.subgroupSize));

  if (unmet.empty())
    return {};
  // `native` would assume the features that the application has left off.
  const char *target = isBorrowed
                           ? "for the description from snug_device_get_info"
                           : "with --target=native";
  return Error{"the program needs what " + device.name +
                   " does not offer: " + unmet + "; compile it " + target +
                   ", or with --target=minimal for any device",
               ErrorKind::Unsupported};
}

} // namespace snug::runtime
