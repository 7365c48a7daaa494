//===- Device.cpp - A Vulkan device that runs programs --------------------===//

#include "snug/Runtime/Device.h"

#include "Context.h"
#include "snug/Format/Try.h"
#include "snug/Runtime/Describe.h"

namespace snug::runtime {

Result<Device> Device::open(const DeviceOptions &options) {
  SNUG_TRY_LET(context, Context::open(options));
  return Device(std::move(context));
}

const Target &Device::getTarget() const { return context->getTarget(); }

uint64_t Device::getPeakAllocatedBytes() const {
  return context->getPeakAllocatedBytes();
}

Result<Target> describeDevice() {
  SNUG_TRY_LET(device, Device::open());
  return device.getTarget();
}

} // namespace snug::runtime
