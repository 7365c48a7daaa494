//===- SharedLibrary.cpp - Opening a library on POSIX ---------------------===//

#include "snug/Support/SharedLibrary.h"

#include <dlfcn.h>

snug::Result<snug::LibraryFunction> snug::loadFunction(const char *library,
                                                       const char *name) {
  void *opened = ::dlopen(library, RTLD_NOW | RTLD_LOCAL);
  if (void *function = opened ? ::dlsym(opened, name) : nullptr)
    return reinterpret_cast<LibraryFunction>(function);
  const char *cause = ::dlerror();
  return Error{cause ? cause : library, ErrorKind::Unsupported};
}
