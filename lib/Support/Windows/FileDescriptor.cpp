//===- FileDescriptor.cpp - An open file on Windows -----------------------===//

#include "Win32.h"

#include <algorithm>

namespace snug {
namespace {

DWORD limitTransfer(size_t sizeBytes) {
  return std::min<size_t>(sizeBytes, 1 << 30);
}

/// `transfer` is `ReadFile` or `WriteFile`. Gives the system's error code.
DWORD transferAt(auto transfer, const FileDescriptor &file,
                 std::optional<uint64_t> offsetBytes, auto bytes,
                 DWORD &count) {
  OVERLAPPED position = {};
  position.Offset = DWORD(offsetBytes.value_or(0));
  position.OffsetHigh = DWORD(offsetBytes.value_or(0) >> 32);
  HANDLE handle = win32::getHandle(file);
  if (transfer(handle, bytes.data(), limitTransfer(bytes.size()), &count,
               offsetBytes ? &position : nullptr))
    return ERROR_SUCCESS;
  return ::GetLastError();
}

} // namespace

Result<FileDescriptor> FileDescriptor::openToRead(const std::string &path) {
  FileDescriptor file = win32::openExisting(path, GENERIC_READ);
  if (!file.isOpen())
    return win32::makeError("open", path);
  return file;
}

Result<FileDescriptor> FileDescriptor::createScratch(const std::string &folder,
                                                     const std::string &name) {
  std::wstring path(MAX_PATH, L'\0');
  if (!::GetTempFileNameW(win32::widen(folder).c_str(), L"snu", 0, path.data()))
    return win32::makeError("write", name);
  FileDescriptor file = win32::own(::CreateFileW(
      path.c_str(), GENERIC_READ | GENERIC_WRITE, win32::shareAll, nullptr,
      OPEN_EXISTING, FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE,
      nullptr));
  DWORD code = ::GetLastError();
  ::DeleteFileW(path.c_str());
  if (!file.isOpen())
    return win32::makeError("write", name, code);
  return file;
}

// Unlike a copy of the handle, this has a position of its own, and is never
// asynchronous.
Result<FileDescriptor> FileDescriptor::duplicate(intptr_t number,
                                                 const std::string &path) {
  FileDescriptor file = win32::own(::ReOpenFile(
      reinterpret_cast<HANDLE>(number), GENERIC_READ, win32::shareAll, 0));
  if (!file.isOpen())
    return win32::makeError("open", path);
  return file;
}

bool FileDescriptor::close() {
  return !isOpen() ||
         ::CloseHandle(reinterpret_cast<HANDLE>(std::exchange(number, -1)));
}

Result<FileStatus> getStatus(const FileDescriptor &file,
                             const std::string &path) {
  DWORD type = ::GetFileType(win32::getHandle(file));
  if (type != FILE_TYPE_DISK)
    return FileStatus{type == FILE_TYPE_PIPE ? FileStatus::Kind::Pipe
                                             : FileStatus::Kind::Other};
  BY_HANDLE_FILE_INFORMATION info;
  if (!::GetFileInformationByHandle(win32::getHandle(file), &info))
    return win32::makeError("read", path);
  if (info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY)
    return FileStatus();
  auto join = [](uint64_t high, uint64_t low) { return high << 32 | low; };
  return FileStatus{FileStatus::Kind::Regular,
                    join(info.nFileSizeHigh, info.nFileSizeLow),
                    join(info.ftLastWriteTime.dwHighDateTime,
                         info.ftLastWriteTime.dwLowDateTime)};
}

Result<size_t> readSome(const FileDescriptor &file,
                        std::optional<uint64_t> offsetBytes,
                        std::span<std::byte> bytes, const std::string &path) {
  DWORD count = 0;
  DWORD code = transferAt(::ReadFile, file, offsetBytes, bytes, count);
  if (code != ERROR_SUCCESS && code != ERROR_HANDLE_EOF &&
      code != ERROR_BROKEN_PIPE)
    return win32::makeError("read", path, code);
  return size_t{count};
}

Result<size_t> writeSome(const FileDescriptor &file,
                         std::optional<uint64_t> offsetBytes,
                         std::span<const std::byte> bytes,
                         const std::string &path) {
  DWORD count = 0;
  DWORD code = transferAt(::WriteFile, file, offsetBytes, bytes, count);
  if (code != ERROR_SUCCESS)
    return win32::makeError("write", path, code);
  return size_t{count};
}

} // namespace snug
