//===- SharedLibrary.cpp - Opening a library on Windows -------------------===//

#include "snug/Support/SharedLibrary.h"

#include "Win32.h"

snug::Result<snug::LibraryFunction> snug::loadFunction(const char *library,
                                                       const char *name) {
  // Not from the current folder, where anyone may have left one.
  HMODULE opened = ::LoadLibraryExW(win32::widen(library).c_str(), nullptr,
                                    LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  if (FARPROC function = opened ? ::GetProcAddress(opened, name) : nullptr)
    return reinterpret_cast<LibraryFunction>(function);
  std::string cause = win32::describe(::GetLastError());
  return Error{library + (": " + cause), ErrorKind::Unsupported};
}
