//===- Device.h - A Vulkan device that runs programs ------------*- C++ -*-===//

#ifndef SNUG_RUNTIME_DEVICE_H
#define SNUG_RUNTIME_DEVICE_H

#include "snug/Format/Result.h"
#include "snug/Format/Target.h"

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace snug::runtime {

class Context;

using MessageHandler = std::function<void(std::string_view)>;

struct DeviceOptions {
  /// An index in Vulkan's list of devices, or part of a name in any case. Empty
  /// prefers a discrete GPU, then an integrated one, and a CPU last.
  std::string selector;
  /// If set, the Khronos layer runs with synchronization checks, and this gets
  /// its warnings and errors, on any thread, until the last object made from
  /// the device is gone.
  MessageHandler onValidationMessage;
  /// For tests: treats unified memory as if the host could not map it.
  bool forceStaging = false;
};

/// A shared handle: programs loaded on the device keep it open. Thread-safe.
class Device {
public:
  static Result<Device> open(const DeviceOptions &options = {});

  const Target &getTarget() const;

  /// The most bytes held at once through `vkAllocateMemory` so far.
  uint64_t getPeakAllocatedBytes() const;

private:
  friend class LoadedProgram;
  explicit Device(std::shared_ptr<Context> context)
      : context(std::move(context)) {}

  std::shared_ptr<Context> context;
};

} // namespace snug::runtime

#endif // SNUG_RUNTIME_DEVICE_H
