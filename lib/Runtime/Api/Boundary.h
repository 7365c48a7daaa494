//===- Boundary.h - What every C function does on the way -------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_API_BOUNDARY_H
#define SNUG_LIB_RUNTIME_API_BOUNDARY_H

#include "../Lookup.h"
#include "snug/Format/Reader.h"
#include "snug/Support/Try.h"
#include "snug/snug.h"

#include <algorithm>
#include <cstring>

namespace snug::runtime {
struct Device;
class LoadedProgram;
} // namespace snug::runtime

struct snug_file {
  snug::format::Reader reader;
};

struct snug_device {
  std::shared_ptr<snug::runtime::Device> device;
  std::string description;
};

struct snug_program {
  std::shared_ptr<const snug::runtime::LoadedProgram> loaded;
};

namespace snug::runtime {

/// Keeps the message for `snug_last_error`. Allocates nothing.
snug_status fail(ErrorKind kind, std::string_view message);

/// Runs `body`, which gives a `Status`.
template <typename Body>
snug_status guard(Body body) noexcept {
  try {
    Status status = body();
    return status.ok() ? SNUG_OK
                       : fail(status.error().kind, status.error().message);
  } catch (const std::bad_alloc &) {
    return fail(ErrorKind::OutOfMemory, "out of host memory");
  } catch (const std::exception &exception) { // A driver's own, for one.
    return fail(ErrorKind::Driver, exception.what());
  }
}

#define SNUG_REQUIRE(pointer)                                                  \
  do {                                                                         \
    if (!(pointer))                                                            \
      return Error{#pointer " is NULL"};                                       \
  } while (false)

/// For the `out_` parameter of a function that makes a handle.
#define SNUG_CLEAR(out)                                                        \
  do {                                                                         \
    SNUG_REQUIRE(out);                                                         \
    *(out) = nullptr;                                                          \
  } while (false)

inline Status checkStructSize(size_t sizeBytes) {
  // Far more than any struct will have, and less than most garbage.
  constexpr size_t maxBytes = 4096;
  if (sizeBytes >= sizeof(size_t) && sizeBytes <= maxBytes)
    return {};
  return Error{"struct_size is " + std::to_string(sizeBytes) +
               "; set it to sizeof the struct"};
}

/// Takes a caller's struct of any version.
template <typename Struct>
Result<Struct> readStruct(const Struct *given) {
  Struct known{};
  if (!given)
    return known;
  SNUG_TRY(checkStructSize(given->struct_size));
  std::span bytes(reinterpret_cast<const char *>(given), given->struct_size);
  size_t knownBytes = std::min(bytes.size(), sizeof(Struct));
  if (std::ranges::any_of(bytes.subspan(knownBytes), std::identity()))
    return Error{"an option is set that is newer than this library",
                 ErrorKind::Unsupported};
  std::memcpy(&known, given, knownBytes);
  return known;
}

template <typename Struct>
Status writeStruct(Struct value, Struct *out) {
  SNUG_TRY(checkStructSize(out->struct_size));
  value.struct_size = out->struct_size;
  std::memset(out, 0, value.struct_size);
  std::memcpy(out, &value, std::min(value.struct_size, sizeof(Struct)));
  return {};
}

inline TensorId toId(snug_tensor tensor) {
  return {static_cast<Role>(tensor.role), tensor.entry, tensor.index};
}

inline std::optional<std::string_view> toOptional(const char *text) {
  return text ? std::optional<std::string_view>(text) : std::nullopt;
}

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_API_BOUNDARY_H
