//===- AtomicFile.cpp - Replacing a file on POSIX -------------------------===//
// Where the file system allows, the temporary has no name until it is complete,
// so even SIGKILL leaves nothing behind. Naming it takes a hard link, which
// Android forbids to applications; there it is copied.
//===----------------------------------------------------------------------===//

#include "snug/Support/AtomicFile.h"

#include "snug/Support/Try.h"

#include <charconv>
#include <csignal>
#include <fcntl.h>
#include <filesystem>
#include <optional>
#include <sys/stat.h>
#include <unistd.h>

namespace snug {
namespace {

namespace fs = std::filesystem;

constexpr int maxLinkDepth = 40;

/// The number in a path such as /dev/fd/1 or /proc/self/fd/1.
std::optional<int> getOwnDescriptor(const fs::path &path) {
  std::error_code ignored;
  if (!fs::equivalent(path.parent_path(), "/dev/fd", ignored) &&
      !fs::equivalent(path.parent_path(), "/proc/self/fd", ignored))
    return std::nullopt;
  std::string name = path.filename();
  const char *end = name.data() + name.size();
  int number = 0;
  auto parsed = std::from_chars(name.data(), end, number);
  if (parsed.ec != std::errc() || parsed.ptr != end)
    return std::nullopt;
  return number;
}

/// Holds this thread's signals, such as Ctrl-C, while it exists.
class SignalPause {
public:
  SignalPause() {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, &previous);
  }
  SignalPause(const SignalPause &) = delete;
  ~SignalPause() { ::pthread_sigmask(SIG_SETMASK, &previous, nullptr); }

private:
  sigset_t previous = {};
};

/// The first temporary name in `folder` for which `claim` succeeds, or else an
/// empty path and `errno`.
fs::path claimName(const fs::path &folder, auto claim) {
  std::string prefix = folder / (".snug-" + std::to_string(::getpid()) + "-");
  for (unsigned attempt = 0;; ++attempt) {
    fs::path candidate = prefix + std::to_string(attempt) + ".tmp";
    if (claim(candidate))
      return candidate;
    if (errno != EEXIST)
      return {};
  }
}

/// The only name that a file opened with O_TMPFILE has.
std::string getProcPath(const FileDescriptor &file) {
  return "/proc/self/fd/" + std::to_string(file.get());
}

/// Not open if the system or the file system has no such files.
FileDescriptor openNameless(const fs::path &folder) {
#ifdef O_TMPFILE
  FileDescriptor file(
      ::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666));
  if (file.isOpen() && ::access(getProcPath(file).c_str(), F_OK) == 0)
    return file;
#endif
  return {};
}

// Unlike mkstemp, this gives the file the permissions that the umask asks for.
FileDescriptor openNamed(const fs::path &folder, fs::path &name) {
  int number = -1;
  name = claimName(folder, [&](const fs::path &candidate) {
    number =
        ::open(candidate.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return number >= 0;
  });
  return FileDescriptor(number);
}

fs::path getFolder(const fs::path &file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

/// Some file systems have none to keep.
void copyPermissions(const fs::path &from, const FileDescriptor &to) {
  if (struct stat old = {}; ::stat(from.c_str(), &old) == 0)
    ::fchmod(to.get(), old.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO));
}

bool flushToDisk(const FileDescriptor &file) {
#ifdef F_FULLFSYNC
  // On macOS, fsync leaves the bytes in the drive's cache.
  if (::fcntl(file.get(), F_FULLFSYNC) == 0)
    return true;
#endif
  return ::fsync(file.get()) == 0 || errno == EINVAL;
}

} // namespace

Status AtomicFile::findDestination() {
  auto setStream = [&](int number) -> Status {
    if (number < 0)
      return makeFileError("write", path);
    stream = FileDescriptor(number);
    return {};
  };
  fs::path current = path;
  for (int depth = 0; depth < maxLinkDepth; ++depth) {
    // Opening it anew would not share the position of a redirected stdout.
    if (std::optional<int> number = getOwnDescriptor(current))
      return setStream(::fcntl(*number, F_DUPFD_CLOEXEC, 0));
    std::error_code failure;
    fs::file_status status = fs::symlink_status(current, failure);
    if (!fs::exists(status) || fs::is_regular_file(status)) {
      resolvedPath = current;
      return {};
    }
    if (!fs::is_symlink(status))
      return setStream(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
    current = current.parent_path() / fs::read_symlink(current, failure);
    if (failure)
      return makeFileError("write", path, failure.value());
  }
  return makeFileError("write", path, ELOOP);
}

Status AtomicFile::openTemporary() {
  std::error_code failure;
  fs::path folder = stream.isOpen() ? fs::temp_directory_path(failure)
                                    : getFolder(resolvedPath);
  if (failure)
    return makeFileError("find a temporary folder for", path, failure.value());
  temporary = openNameless(folder);
  if (!temporary.isOpen())
    temporary = openNamed(folder, temporaryPath);
  if (!temporary.isOpen())
    return makeFileError("write", path);
  copyPermissions(resolvedPath, temporary);
  return {};
}

Status AtomicFile::syncAndRename() {
  if (!flushToDisk(temporary))
    return makeFileError("write", path);
  // A link cannot replace a file, so the temporary has a name for a moment.
  SignalPause pause;
  fs::path folder = getFolder(resolvedPath);
  if (temporaryPath.empty())
    temporaryPath = claimName(folder, [&](const fs::path &name) {
      return ::linkat(AT_FDCWD, getProcPath(temporary).c_str(), AT_FDCWD,
                      name.c_str(), AT_SYMLINK_FOLLOW) == 0;
    });
  if (temporaryPath.empty()) {
    FileDescriptor copy = openNamed(folder, temporaryPath);
    if (!copy.isOpen())
      return makeFileError("write", path);
    copyPermissions(resolvedPath, copy);
    SNUG_TRY(copyTo(copy));
    if (!flushToDisk(copy))
      return makeFileError("write", path);
    temporary = std::move(copy);
  }
  if (!temporary.close() ||
      ::rename(temporaryPath.c_str(), resolvedPath.c_str()) != 0)
    return makeFileError("write", path);
  temporaryPath.clear();
  // The rename lasts once its folder is synced. It cannot be undone, so a
  // folder that may not be read is no failure.
  if (Result<FileDescriptor> opened = FileDescriptor::openToRead(folder);
      opened.ok())
    flushToDisk(*opened);
  return {};
}

} // namespace snug
