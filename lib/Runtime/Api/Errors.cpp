//===- Errors.cpp - Failures as C sees them -------------------------------===//

#include "Boundary.h"

using namespace snug;

namespace {

// Not a string, so that running out of memory can be reported too.
thread_local std::array<char, 2048> lastError;

static_assert(SNUG_INVALID_ARGUMENT == 1 + int(ErrorKind::InvalidArgument) &&
              SNUG_CANCELLED == 1 + int(ErrorKind::Cancelled));

} // namespace

snug_status runtime::fail(ErrorKind kind, std::string_view message) {
  lastError[message.copy(lastError.data(), lastError.size() - 1)] = '\0';
  return static_cast<snug_status>(1 + static_cast<int>(kind));
}

const char *snug_last_error() { return lastError.data(); }
