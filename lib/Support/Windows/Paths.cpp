//===- Paths.cpp - The names of files on Windows --------------------------===//

#include "snug/Support/Paths.h"

#include "Win32.h"

std::filesystem::path snug::toPath(const std::string &text) {
  return win32::widen(text);
}

std::string snug::toUtf8(const std::filesystem::path &path) {
  const std::wstring &wide = path.native();
  std::string text(3 * wide.size(), '\0');
  text.resize(::WideCharToMultiByte(CP_UTF8, 0, wide.data(), int(wide.size()),
                                    text.data(), int(text.size()), nullptr,
                                    nullptr));
  return text;
}
