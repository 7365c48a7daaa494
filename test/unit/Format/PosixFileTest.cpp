//===- PosixFileTest.cpp - Saving under the rules of POSIX systems --------===//
// It replaces three of the C library's functions, to watch them and make them
// fail.
//===----------------------------------------------------------------------===//

#include "Testing.h"
#include "snug/Support/AtomicFile.h"

#include <array>
#include <csignal>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

/// While it exists, the functions below note their calls, and fail as it says.
struct Faults {
  Faults() { current = this; }
  ~Faults() { current = nullptr; }

  static inline Faults *current = nullptr;
  int linkError = 0;
  int syncError = 0;
  std::string calls;
};

int failWith(int code) {
  errno = code;
  return -1;
}

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int linkat(int fromFolder, const char *from, int toFolder, const char *to,
           int flags) noexcept {
  if (Faults::current && Faults::current->linkError != 0)
    return failWith(Faults::current->linkError);
  return ::syscall(SYS_linkat, fromFolder, from, toFolder, to, flags);
}

int fsync(int file) {
  if (Faults::current) {
    struct stat status = {};
    ::fstat(file, &status);
    Faults::current->calls += S_ISDIR(status.st_mode) ? "folder " : "file ";
    if (Faults::current->syncError != 0)
      return failWith(Faults::current->syncError);
  }
  return ::syscall(SYS_fsync, file);
}

int rename(const char *from, const char *to) noexcept {
  if (Faults::current)
    Faults::current->calls += "rename ";
  return ::renameat(AT_FDCWD, from, AT_FDCWD, to);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace snug::test {
namespace {

TEST(AtomicFile, SyncsTheFileBeforeTheRenameAndTheFolderAfter) {
  Scratch scratch;
  for (const char *contents : {"first", "second"}) {
    Faults faults;
    ASSERT_TRUE(succeeds(writeFileAtomically(scratch.path("a"), contents)));
    EXPECT_EQ(faults.calls, "file rename folder ");
  }
}

TEST(AtomicFile, LeavesTheOldFileAloneWhenASyncFails) {
  Scratch scratch;
  std::string path = scratch.write("a", "old");
  Faults faults;
  faults.syncError = EIO;
  EXPECT_TRUE(failsWith(writeFileAtomically(path, "new"), "Input/output"));
  EXPECT_EQ(readFile(path), "old");
  EXPECT_EQ(scratch.countFiles(), 1);
}

// Android gives the first error, and file systems without links the others.
TEST(AtomicFile, NeedsNoHardLinks) {
  for (int code : {EACCES, EPERM, EOPNOTSUPP}) {
    Scratch scratch;
    std::string path = scratch.write("a", "old");
    std::string contents = std::string(3 << 20, 'x') + "end";
    auto secret = std::filesystem::perms(0600);
    std::filesystem::permissions(path, secret);
    Faults faults;
    faults.linkError = code;
    ASSERT_TRUE(succeeds(writeFileAtomically(path, contents)));
    EXPECT_TRUE(readFile(path) == contents);
    EXPECT_EQ(std::filesystem::status(path).permissions(), secret);
    EXPECT_TRUE(faults.calls.ends_with("file rename folder "));
    EXPECT_EQ(scratch.countFiles(), 1);
  }
}

TEST(AtomicFile, LeavesTheOldFileAloneWhenKilled) {
  Scratch scratch;
  std::string path = scratch.write("a", "old");
  bool hasNamelessFiles =
      FileDescriptor(::open(scratch.path("").c_str(), O_TMPFILE | O_RDWR, 0600))
          .isOpen();
  for (int signal : {SIGINT, SIGKILL}) {
    auto writeAndDie = [&] {
      std::signal(SIGINT, SIG_DFL); // A shell's background jobs ignore it.
      AtomicFile file = require(AtomicFile::create(path));
      if (file.writeAt(0, asBytes("new")).ok())
        std::raise(signal);
    };
    EXPECT_EXIT(writeAndDie(), testing::KilledBySignal(signal), "");
    EXPECT_EQ(readFile(path), "old");
    EXPECT_TRUE(scratch.countFiles() == 1 || !hasNamelessFiles);
  }
}

// A limit on file size fails a write partway, as a full disk does.
TEST(AtomicFile, LeavesTheOldFileAloneWhenAWriteFails) {
  Scratch scratch;
  std::string path = scratch.write("a", "old");
  auto writeTooMuch = [&] {
    std::signal(SIGXFSZ, SIG_IGN);
    rlimit limit{4096, 4096};
    ::setrlimit(RLIMIT_FSIZE, &limit);
    std::cerr
        << writeFileAtomically(path, std::string(5000, 'x')).error().message;
    std::_Exit(0);
  };
  EXPECT_EXIT(writeTooMuch(), testing::ExitedWithCode(0),
              "cannot write .*/a: File too large");
  EXPECT_EQ(readFile(path), "old");
  EXPECT_EQ(scratch.countFiles(), 1);
}

TEST(AtomicFile, KeepsASymbolicLink) {
  Scratch scratch;
  scratch.write("file", "old");
  std::filesystem::create_symlink("file", scratch.path("link"));
  ASSERT_TRUE(succeeds(writeFileAtomically(scratch.path("link"), "new")));
  EXPECT_TRUE(std::filesystem::is_symlink(scratch.path("link")));
  EXPECT_EQ(readFile(scratch.path("file")), "new");
}

TEST(AtomicFile, WritesIntoAPipe) {
  Scratch scratch;
  std::string path = scratch.path("pipe");
  ASSERT_EQ(::mkfifo(path.c_str(), 0600), 0);
  FileDescriptor reader(::open(path.c_str(), O_RDONLY | O_NONBLOCK));
  ASSERT_TRUE(succeeds(writeFileAtomically(path, "a")));
  AtomicFile file = require(AtomicFile::create(path));
  ASSERT_TRUE(succeeds(file.writeAt(1, asBytes("c"))));
  ASSERT_TRUE(succeeds(file.writeAt(0, asBytes("b"))));
  ASSERT_TRUE(succeeds(file.commit()));

  std::array<char, 8> received = {};
  EXPECT_EQ(::read(reader.get(), received.data(), received.size()), 3);
  EXPECT_STREQ(received.data(), "abc");
  EXPECT_TRUE(std::filesystem::is_fifo(path));
}

// This is /dev/stdout when the shell has redirected it to a file.
TEST(AtomicFile, ContinuesAnOpenDescriptor) {
  Scratch scratch;
  FileDescriptor open(::open(scratch.write("log", "").c_str(), O_WRONLY));
  ASSERT_EQ(::write(open.get(), "a", 1), 1);
  std::filesystem::create_symlink("/dev/fd/" + std::to_string(open.get()),
                                  scratch.path("stdout"));
  ASSERT_TRUE(succeeds(writeFileAtomically(scratch.path("stdout"), "b")));
  ASSERT_EQ(::write(open.get(), "c", 1), 1);
  EXPECT_EQ(readFile(scratch.path("log")), "abc");
}

} // namespace
} // namespace snug::test
