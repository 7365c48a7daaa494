//===- AtomicFile.cpp - Replacing a file on Windows -----------------------===//
// Windows has no file without a name, so a process that is killed leaves its
// temporary behind. It also refuses to replace a file that is open.
//===----------------------------------------------------------------------===//

#include "snug/Support/AtomicFile.h"

#include "Win32.h"

namespace snug {
namespace {

/// Its access list, as a security descriptor. Empty if there is none to keep.
std::vector<std::byte> readPermissions(const std::filesystem::path &file) {
  DWORD sizeBytes = 0;
  ::GetFileSecurityW(file.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0,
                     &sizeBytes);
  std::vector<std::byte> descriptor(sizeBytes);
  if (!::GetFileSecurityW(file.c_str(), DACL_SECURITY_INFORMATION,
                          descriptor.data(), sizeBytes, &sizeBytes))
    return {};
  return descriptor;
}

} // namespace

Status AtomicFile::findDestination() {
  FileDescriptor old = win32::openExisting(path, GENERIC_WRITE);
  if (!old.isOpen()) {
    if (::GetLastError() != ERROR_FILE_NOT_FOUND)
      return win32::makeError("write", path);
    resolvedPath = win32::widen(path);
    return {};
  }
  HANDLE handle = win32::getHandle(old);
  if (::GetFileType(handle) != FILE_TYPE_DISK) {
    stream = std::move(old);
    return {};
  }
  // This follows links.
  std::wstring name(UNICODE_STRING_MAX_CHARS, L'\0');
  name.resize(::GetFinalPathNameByHandleW(handle, name.data(), name.size(), 0));
  if (name.empty())
    return win32::makeError("write", path);
  if (::GetFileAttributesW(name.c_str()) & FILE_ATTRIBUTE_DIRECTORY)
    return makeFileError("write", path, EISDIR);
  resolvedPath = name;
  return {};
}

Status AtomicFile::openTemporary() {
  std::error_code failure;
  std::filesystem::path folder =
      stream.isOpen() ? std::filesystem::temp_directory_path(failure)
                      : resolvedPath.parent_path();
  if (failure)
    return makeFileError("find a temporary folder for", path, failure.value());
  std::vector<std::byte> permissions = readPermissions(resolvedPath);
  SECURITY_ATTRIBUTES security = {
      sizeof(security), permissions.empty() ? nullptr : permissions.data()};
  std::string prefix = ".snug-" + std::to_string(::GetCurrentProcessId()) + "-";
  for (unsigned attempt = 0;; ++attempt) {
    std::filesystem::path name =
        folder / (prefix + std::to_string(attempt) + ".tmp");
    temporary = win32::own(
        ::CreateFileW(name.c_str(), GENERIC_READ | GENERIC_WRITE, 0, &security,
                      CREATE_NEW, FILE_ATTRIBUTE_NORMAL, nullptr));
    if (temporary.isOpen()) {
      temporaryPath = std::move(name);
      return {};
    }
    if (::GetLastError() != ERROR_FILE_EXISTS)
      return win32::makeError("write", path);
  }
}

Status AtomicFile::syncAndRename() {
  if (!::FlushFileBuffers(win32::getHandle(temporary)) || !temporary.close() ||
      !::MoveFileExW(temporaryPath.c_str(), resolvedPath.c_str(),
                     MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH))
    return win32::makeError("write", path);
  temporaryPath.clear();
  return {};
}

} // namespace snug
