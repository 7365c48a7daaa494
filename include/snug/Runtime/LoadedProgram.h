//===- LoadedProgram.h - Constants and kernels on a device ------*- C++ -*-===//

#ifndef SNUG_RUNTIME_LOADEDPROGRAM_H
#define SNUG_RUNTIME_LOADEDPROGRAM_H

#include "snug/Format/Reader.h"
#include "snug/Runtime/Device.h"

#include <memory>

namespace snug::runtime {

struct SharedResources;

/// The part of a program that never changes. A shared handle: each `Instance`
/// of it keeps it loaded. Thread-safe.
class LoadedProgram {
public:
  /// Refuses a file that needs more than the device offers, or whose constants
  /// are damaged.
  static Result<LoadedProgram> load(const Device &device, format::Reader file);

  const format::Program &getProgram() const;

private:
  friend class Instance;
  explicit LoadedProgram(std::shared_ptr<const SharedResources> resources)
      : resources(std::move(resources)) {}

  std::shared_ptr<const SharedResources> resources;
};

} // namespace snug::runtime

#endif // SNUG_RUNTIME_LOADEDPROGRAM_H
