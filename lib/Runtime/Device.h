//===- Device.h - What the programs on a device share -----------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_DEVICE_H
#define SNUG_LIB_RUNTIME_DEVICE_H

#include "ConstantStore.h"
#include "Context.h"
#include "PipelineCache.h"

namespace snug::runtime {

/// Programs and arenas keep it open.
struct Device {
  static Result<std::shared_ptr<Device>> open(const DeviceOptions &options);

  Context context;
  /// Guards the two below. Loads take turns, so that each finds the constants
  /// of those before it.
  std::mutex loadMutex;
  PipelineCache pipelineCache;
  ConstantStore constants;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_DEVICE_H
