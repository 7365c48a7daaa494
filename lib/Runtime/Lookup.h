//===- Lookup.h - Find a program's parts by name or position ----*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_LOOKUP_H
#define SNUG_LIB_RUNTIME_LOOKUP_H

#include "snug/Format/Program.h"
#include "snug/Support/Result.h"

#include <optional>
#include <string_view>

namespace snug::runtime {

/// As `snug_role`.
enum class Role : uint32_t { Input, Result, Exposed, State };

/// As `snug_tensor`; any values may come in.
struct TensorId {
  Role role = Role::Input;
  uint32_t entry = 0;
  uint32_t index = 0;
};

struct NamedTensor {
  /// Empty for an input or a result that has none.
  const char *name;
  const format::Tensor *tensor;
};

Result<const format::Entry *> getEntry(const format::Program &program,
                                       uint32_t entry);
Result<NamedTensor> getTensor(const format::Program &program, TensorId id);

/// `input 0 of 'main'` or `state 'cache'`, for a tensor that exists.
std::string describeTensor(const format::Program &program, TensorId id);

/// Without a name, finds the only entry point, or `main`.
Result<uint32_t> findEntry(const format::Program &program,
                           std::optional<std::string_view> name);
Result<uint32_t> findState(const format::Program &program,
                           std::string_view name);
/// A value that `entry` exposes, or else a state, an input or a result.
Result<TensorId> findTensor(const format::Program &program, uint32_t entry,
                            std::string_view name);
/// The position among the commands of the stop point of an exposed value.
Result<size_t> findStopPoint(const format::Entry &entry, std::string_view name);

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_LOOKUP_H
