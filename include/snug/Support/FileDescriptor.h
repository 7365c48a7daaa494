//===- FileDescriptor.h - An open file of the system ------------*- C++ -*-===//

#ifndef SNUG_SUPPORT_FILEDESCRIPTOR_H
#define SNUG_SUPPORT_FILEDESCRIPTOR_H

#include "snug/Support/Result.h"

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <system_error>
#include <vector>

namespace snug {

class FileDescriptor {
public:
#ifdef _WIN32
  /// A `HANDLE`.
  using Number = intptr_t;
#else
  using Number = int;
#endif

  FileDescriptor() = default;
  explicit FileDescriptor(Number number) : number(number) {}
  FileDescriptor(FileDescriptor &&other) noexcept
      : number(std::exchange(other.number, -1)) {}
  FileDescriptor &operator=(FileDescriptor &&other) noexcept {
    std::swap(number, other.number);
    return *this;
  }
  ~FileDescriptor() { close(); }

  /// Paths are UTF-8. Others may go on writing, renaming and deleting the file.
  static Result<FileDescriptor> openToRead(const std::string &path);
  /// An empty file to read and write, of which nothing is left once it is
  /// closed. `name` is for messages.
  static Result<FileDescriptor> createScratch(const std::string &folder,
                                              const std::string &name);
  /// Here and below, `path` only names the file in messages.
  static Result<FileDescriptor> duplicate(intptr_t number,
                                          const std::string &path);

  bool isOpen() const { return number != -1; }
  Number get() const { return number; }

  /// Some file systems report a failed write only here.
  bool close();

private:
  Number number = -1;
};

/// `cannot open a.npy: No such file or directory`.
inline Error makeFileError(std::string_view verb, const std::string &path,
                           int code = errno) {
  return {"cannot " + std::string(verb) + " " + path + ": " +
              std::generic_category().message(code),
          ErrorKind::Io};
}

struct FileStatus {
  enum class Kind : uint8_t { Regular, Pipe, Other };

  Kind kind = Kind::Other;
  uint64_t sizeBytes = 0;
  /// Of the last write, in the system's own unit.
  uint64_t modifiedTime = 0;

  bool operator==(const FileStatus &) const = default;
};

Result<FileStatus> getStatus(const FileDescriptor &file,
                             const std::string &path);

/// One read by the system, which gives 0 bytes only at the end. Without an
/// offset it goes on from the last.
Result<size_t> readSome(const FileDescriptor &file,
                        std::optional<uint64_t> offsetBytes,
                        std::span<std::byte> bytes, const std::string &path);

/// The same for a write.
Result<size_t> writeSome(const FileDescriptor &file,
                         std::optional<uint64_t> offsetBytes,
                         std::span<const std::byte> bytes,
                         const std::string &path);

Status readFully(const FileDescriptor &file, uint64_t offsetBytes,
                 std::span<std::byte> bytes, const std::string &path);

Status writeFully(const FileDescriptor &file,
                  std::optional<uint64_t> offsetBytes,
                  std::span<const std::byte> bytes, const std::string &path);

Result<std::vector<std::byte>> readToEnd(const FileDescriptor &file,
                                         const std::string &path);

} // namespace snug

#endif // SNUG_SUPPORT_FILEDESCRIPTOR_H
