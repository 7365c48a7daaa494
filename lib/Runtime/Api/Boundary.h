//===- Boundary.h - What every C function does on the way -------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_API_BOUNDARY_H
#define SNUG_LIB_RUNTIME_API_BOUNDARY_H

#include "../Lookup.h"
#include "SizeNames.h"
#include "snug/Format/Reader.h"
#include "snug/Support/Try.h"
#include "snug/snug.h"

#include <algorithm>
#include <cstring>
#include <unistd.h>

namespace snug::runtime {
struct Device;
class LoadedProgram;

/// A driver's threads do not survive `fork`, so a child that used or destroyed
/// its parent's objects would wait for them for ever.
struct Creator {
  bool isThisProcess() const { return process == getpid(); }
  pid_t process = getpid();
};

/// Ends with a null pointer.
std::vector<const char *> listTexts(std::span<const std::string> texts);
} // namespace snug::runtime

struct snug_file {
  snug::format::Reader reader;
  snug::runtime::SizeNames sizeNames{reader.getProgram()};
  std::vector<const char *> compilerOptions =
      snug::runtime::listTexts(reader.getProgram().producer.options);
};

struct snug_device {
  std::shared_ptr<snug::runtime::Device> device;
  std::string description;
  snug::runtime::Creator creator = {};
};

struct snug_program {
  std::shared_ptr<const snug::runtime::LoadedProgram> loaded;
  snug::runtime::Creator creator = {};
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

template <typename Handle>
void destroyUnlessInherited(Handle *handle) {
  if (handle && handle->creator.isThisProcess())
    delete handle;
}

#define SNUG_REQUIRE(pointer)                                                  \
  do {                                                                         \
    if (!(pointer))                                                            \
      return Error{#pointer " is NULL"};                                       \
  } while (false)

/// For a handle that keeps a device alive.
#define SNUG_REQUIRE_OWN(handle)                                               \
  do {                                                                         \
    SNUG_REQUIRE(handle);                                                      \
    if (!(handle)->creator.isThisProcess())                                    \
      return Error{"the device was opened before this process was forked; "    \
                   "fork first, or start the process anew",                    \
                   ErrorKind::Unsupported};                                    \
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
