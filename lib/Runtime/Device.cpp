//===- Device.cpp - What the programs on a device share -------------------===//

#include "Device.h"

#include "snug/Runtime/Describe.h"
#include "snug/Support/Try.h"

namespace snug::runtime {

Result<std::shared_ptr<Device>> Device::open(const DeviceOptions &options) {
  auto device = std::make_shared<Device>();
  SNUG_TRY(device->context.open(options));
  if (!options.pipelineCachePath.empty())
    SNUG_TRY(
        device->pipelineCache.open(device->context, options.pipelineCachePath));
  return device;
}

Result<Target> describeDevice() {
  Context context;
  SNUG_TRY(context.open({}));
  return context.getTarget();
}

} // namespace snug::runtime
