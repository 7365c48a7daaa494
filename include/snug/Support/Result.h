//===- Result.h - Failures as values, for code without LLVM -----*- C++ -*-===//

#ifndef SNUG_SUPPORT_RESULT_H
#define SNUG_SUPPORT_RESULT_H

#include <string>
#include <utility>
#include <variant>

namespace snug {

/// What the C API turns into a `snug_status`.
enum class ErrorKind : unsigned char {
  InvalidArgument,
  OverBudget,
  DeviceLost,
  OutOfMemory,
  Io,
  BadFile,
  Unsupported,
  Driver,
  NotAvailable,
  Busy,
  Cancelled,
};

/// One line for the user, naming the place and the cause.
struct Error {
  std::string message;
  ErrorKind kind = ErrorKind::InvalidArgument;

  /// `place: message`, of the same kind.
  Error within(const std::string &place) const {
    return {place + ": " + message, kind};
  }
};

/// A value, or the reason why there is none.
template <typename T>
class [[nodiscard]] Result {
public:
  Result(T value) : content(std::move(value)) {}
  Result(Error error) : content(std::move(error)) {}

  bool ok() const { return content.index() == 0; }
  const Error &error() const { return *std::get_if<Error>(&content); }
  T &operator*() { return *std::get_if<T>(&content); }
  const T &operator*() const { return *std::get_if<T>(&content); }
  T *operator->() { return &**this; }
  const T *operator->() const { return &**this; }

private:
  std::variant<T, Error> content;
};

/// Success, or the reason for failure.
class [[nodiscard]] Status {
public:
  Status() = default;
  Status(Error error) : failure(std::move(error)), failed(true) {}

  bool ok() const { return !failed; }
  const Error &error() const { return failure; }

private:
  Error failure;
  bool failed = false;
};

} // namespace snug

#endif // SNUG_SUPPORT_RESULT_H
