//===- Try.h - Pass a failure on to the caller ------------------*- C++ -*-===//

#ifndef SNUG_SUPPORT_TRY_H
#define SNUG_SUPPORT_TRY_H

#include "snug/Support/Result.h"

/// Returns the error if `expression`, a `Status` or a `Result`, has failed.
#define SNUG_TRY(expression)                                                   \
  do {                                                                         \
    if (const auto &snugTried = (expression); !snugTried.ok())                 \
      return snugTried.error();                                                \
  } while (false)

/// Declares `name` as the value of a `Result`, or returns its error.
#define SNUG_TRY_LET(name, expression)                                         \
  auto name##OrError = (expression);                                           \
  if (!name##OrError.ok())                                                     \
    return name##OrError.error();                                              \
  auto &name = *name##OrError /* NOLINT(bugprone-macro-parentheses) */

#endif // SNUG_SUPPORT_TRY_H
