//===- AtomicFileTest.cpp - Files that are whole or absent ----------------===//

#include "snug/Support/AtomicFile.h"

#include "Testing.h"

#include <array>
#include <csignal>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

namespace snug::test {
namespace {

TEST(AtomicFile, ReplacesTheOldFileOnlyOnCommit) {
  Scratch scratch;
  std::string path = scratch.write("a", "old");
  AtomicFile file = require(AtomicFile::create(path));
  ASSERT_TRUE(succeeds(file.writeAt(0, asBytes("new"))));
  EXPECT_EQ(readFile(path), "old");
  ASSERT_TRUE(succeeds(file.commit()));
  EXPECT_EQ(readFile(path), "new");
  EXPECT_EQ(scratch.countFiles(), 1);
}

TEST(AtomicFile, LeavesNothingWhenAbandoned) {
  Scratch scratch;
  ASSERT_TRUE(succeeds(
      require(AtomicFile::create(scratch.path("a"))).writeAt(0, asBytes("x"))));
  EXPECT_EQ(scratch.countFiles(), 0);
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

TEST(AtomicFile, NamesThePathThatCannotBeWritten) {
  Scratch scratch;
  EXPECT_TRUE(failsWith(writeFileAtomically(scratch.path("no/a"), ""),
                        "no/a: No such file"));
  EXPECT_TRUE(
      failsWith(writeFileAtomically(scratch.path("."), ""), "Is a directory"));
  EXPECT_TRUE(failsWith(writeFileAtomically("", ""), "empty path"));
}

} // namespace
} // namespace snug::test
