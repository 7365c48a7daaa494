//===- SharedLibrary.h - A library opened at run time -----------*- C++ -*-===//

#ifndef SNUG_SUPPORT_SHAREDLIBRARY_H
#define SNUG_SUPPORT_SHAREDLIBRARY_H

#include "snug/Support/Result.h"

namespace snug {

using LibraryFunction = void (*)();

/// Opens `library`, which stays in the process, and finds `name` in it.
Result<LibraryFunction> loadFunction(const char *library, const char *name);

} // namespace snug

#endif // SNUG_SUPPORT_SHAREDLIBRARY_H
