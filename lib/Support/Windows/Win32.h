//===- Win32.h - What every call of Windows needs ---------------*- C++ -*-===//

#ifndef SNUG_LIB_SUPPORT_WINDOWS_WIN32_H
#define SNUG_LIB_SUPPORT_WINDOWS_WIN32_H

#include "snug/Support/FileDescriptor.h"

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

namespace snug::win32 {

constexpr DWORD shareAll =
    FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

inline HANDLE getHandle(const FileDescriptor &file) {
  return reinterpret_cast<HANDLE>(file.get());
}

inline FileDescriptor own(HANDLE handle) {
  return FileDescriptor(reinterpret_cast<intptr_t>(handle));
}

/// From UTF-8, whatever the process's code page is.
inline std::wstring widen(const std::string &text) {
  std::wstring wide(text.size(), L'\0');
  wide.resize(::MultiByteToWideChar(CP_UTF8, 0, text.data(), int(text.size()),
                                    wide.data(), int(wide.size())));
  return wide;
}

/// In the words of POSIX, where it has any.
inline std::string describe(DWORD code) {
  return std::system_category().default_error_condition(int(code)).message();
}

inline Error makeError(std::string_view verb, const std::string &path,
                       DWORD code = ::GetLastError()) {
  return {"cannot " + std::string(verb) + " " + path + ": " + describe(code),
          ErrorKind::Io};
}

/// Also opens a folder.
inline FileDescriptor openExisting(const std::string &path, DWORD access) {
  return own(::CreateFileW(widen(path).c_str(), access, shareAll, nullptr,
                           OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr));
}

} // namespace snug::win32

#endif // SNUG_LIB_SUPPORT_WINDOWS_WIN32_H
