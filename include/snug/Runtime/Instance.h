//===- Instance.h - An arena, and calls that run in it ----------*- C++ -*-===//

#ifndef SNUG_RUNTIME_INSTANCE_H
#define SNUG_RUNTIME_INSTANCE_H

#include "snug/Runtime/LoadedProgram.h"

#include <cstddef>
#include <memory>
#include <span>

namespace snug::runtime {

struct InstanceOptions {
  /// Fills the arena with NaNs before inputs are set, and its dead bytes again
  /// after each dispatch, so that a wrong plan shows in the results.
  bool poison = false;
};

/// Owns a program's arena and state. One thread at a time.
///
/// All entry points share the arena. Setting an input or starting a call
/// therefore ends all earlier results, and the inputs of other entry points. A
/// lent input stays set after its call; a donated one does not. Using what has
/// ended is an error. A request that is refused for its arguments ends nothing.
///
/// `entry`, `input` and `result` are positions in `format::Program`.
class Instance {
public:
  static Result<Instance> create(const LoadedProgram &program,
                                 const InstanceOptions &options = {});
  Instance(Instance &&) noexcept;
  ~Instance();

  /// `bytes` is the whole tensor, stored as `format::ElementType` describes.
  Status setInput(size_t entry, size_t input, std::span<const std::byte> bytes);

  /// Returns when the device has finished.
  Status call(size_t entry);

  Status readResult(size_t entry, size_t result, std::span<std::byte> bytes);

private:
  class Impl;
  explicit Instance(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl;
};

} // namespace snug::runtime

#endif // SNUG_RUNTIME_INSTANCE_H
