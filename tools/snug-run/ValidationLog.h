//===- ValidationLog.h - What the validation layer said ---------*- C++ -*-===//

#ifndef SNUG_TOOLS_RUN_VALIDATIONLOG_H
#define SNUG_TOOLS_RUN_VALIDATIONLOG_H

#include "snug/Support/Result.h"

#include <mutex>
#include <string_view>

namespace snug::run {

/// Keeps the first message, from which the others tend to follow.
class ValidationLog {
public:
  void add(std::string_view message) {
    std::scoped_lock lock(mutex);
    if (count++ == 0)
      first = message;
  }

  Status check() const {
    std::scoped_lock lock(mutex);
    if (count == 0)
      return {};
    return Error{"validation failed with " +
                 (count == 1 ? "this message"
                             : std::to_string(count) + " messages, first") +
                 ": " + first};
  }

private:
  mutable std::mutex mutex;
  size_t count = 0;
  std::string first;
};

} // namespace snug::run

#endif // SNUG_TOOLS_RUN_VALIDATIONLOG_H
