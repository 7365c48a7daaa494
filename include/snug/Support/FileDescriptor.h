//===- FileDescriptor.h - An owned POSIX file descriptor --------*- C++ -*-===//

#ifndef SNUG_SUPPORT_FILEDESCRIPTOR_H
#define SNUG_SUPPORT_FILEDESCRIPTOR_H

#include "snug/Support/Result.h"

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <system_error>
#include <unistd.h>
#include <vector>

namespace snug {

class FileDescriptor {
public:
  FileDescriptor() = default;
  explicit FileDescriptor(int number) : number(number) {}
  FileDescriptor(FileDescriptor &&other) noexcept
      : number(std::exchange(other.number, -1)) {}
  FileDescriptor &operator=(FileDescriptor &&other) noexcept {
    std::swap(number, other.number);
    return *this;
  }
  ~FileDescriptor() { close(); }

  bool isOpen() const { return number >= 0; }
  int get() const { return number; }

  /// Some file systems report a failed write only here.
  bool close() { return !isOpen() || ::close(std::exchange(number, -1)) == 0; }

private:
  int number = -1;
};

/// `cannot open a.npy: No such file or directory`.
inline Error makeFileError(std::string_view verb, const std::string &path,
                           int code = errno) {
  return {"cannot " + std::string(verb) + " " + path + ": " +
              std::generic_category().message(code),
          ErrorKind::Io};
}

/// Fills all of `bytes`. `path` names the file in messages.
Status readFully(const FileDescriptor &file, uint64_t offsetBytes,
                 std::span<std::byte> bytes, const std::string &path);

Result<std::vector<std::byte>> readToEnd(const FileDescriptor &file,
                                         const std::string &path);

} // namespace snug

#endif // SNUG_SUPPORT_FILEDESCRIPTOR_H
