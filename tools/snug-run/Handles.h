//===- Handles.h - The C API with owners and results ------------*- C++ -*-===//

#ifndef SNUG_TOOLS_RUN_HANDLES_H
#define SNUG_TOOLS_RUN_HANDLES_H

#include "snug/Support/Result.h"
#include "snug/TensorIO/Tensors.h"
#include "snug/snug.h"

#include <memory>

namespace snug::run {

struct Destroy {
  void operator()(snug_file *file) const { snug_file_destroy(file); }
  void operator()(snug_device *device) const { snug_device_destroy(device); }
  void operator()(snug_program *program) const {
    snug_program_destroy(program);
  }
  void operator()(snug_arena *arena) const { snug_arena_destroy(arena); }
  void operator()(snug_instance *instance) const {
    snug_instance_destroy(instance);
  }
};

template <typename Object>
using Handle = std::unique_ptr<Object, Destroy>;

inline Status check(snug_status status) {
  return status == SNUG_OK ? Status() : Error{snug_last_error()};
}

/// Calls a function whose last parameter is a new handle.
template <typename Object, typename... Arguments>
Result<Handle<Object>> make(auto function, Arguments... arguments) {
  Object *object = nullptr;
  if (function(arguments..., &object) != SNUG_OK)
    return Error{snug_last_error()};
  return Handle<Object>(object);
}

/// Calls a function whose last parameter is a struct that it fills.
template <typename Info, typename... Arguments>
Result<Info> query(auto function, Arguments... arguments) {
  Info info{.struct_size = sizeof(Info)};
  if (function(arguments..., &info) != SNUG_OK)
    return Error{snug_last_error()};
  return info;
}

inline format::Tensor toTensor(const snug_tensor_info &info) {
  return {.type = static_cast<format::ElementType>(info.type),
          .shape = {info.shape, info.shape + info.rank},
          .donated = info.is_donated != 0,
          .isUnsigned = info.is_unsigned != 0,
          .name = info.name};
}

} // namespace snug::run

#endif // SNUG_TOOLS_RUN_HANDLES_H
