//===- Trial.h - One candidate, loaded --------------------------*- C++ -*-===//

#ifndef SNUG_LIB_TUNING_TRIAL_H
#define SNUG_LIB_TUNING_TRIAL_H

#include "Contents.h"
#include "Race.h"
#include "snug/snug.h"

#include <memory>

namespace snug::tuning {

/// The launcher's latest error, if `status` is one.
Status check(snug_status status);

/// Calls a function of the C API whose last parameter is a new handle.
template <typename Object, typename... Arguments>
Result<std::shared_ptr<Object>> own(void (*destroy)(Object *), auto create,
                                    Arguments... arguments) {
  Object *object = nullptr;
  if (Status created = check(create(arguments..., &object)); !created.ok())
    return created.error();
  return std::shared_ptr<Object>(object, destroy);
}

/// The candidates of a kernel share an arena, and so one copy of the operands.
class Trial {
public:
  /// A sample will run the dispatch `repeats` times.
  static Result<Trial> load(snug_device *device, snug_arena *arena,
                            format::Program program, uint32_t repeats);

  Status write(const std::vector<Bytes> &bindings);
  /// Runs the dispatch once, and gives the bindings that it writes.
  Result<std::vector<format::Array>>
  compute(const std::vector<Bytes> &bindings);
  /// On whatever the arena holds.
  Result<Sample> measure(bool isCpuDevice);

private:
  std::shared_ptr<snug_instance> instance;
  std::vector<format::Tensor> results;
};

} // namespace snug::tuning

#endif // SNUG_LIB_TUNING_TRIAL_H
