//===- PortabilityTest.cpp - The rules of other systems -------------------===//

#include "Launch.h"
#include "snug/Support/FileDescriptor.h"

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

namespace snug::test {
namespace {

TEST_P(Launch, RunsOnADriverThatHasOnlyThePortabilitySubset) {
  driver.isPortable = true;
  EXPECT_EQ(start(makeSample()).run(Step, {1, 1}), (Floats{31, 57}));
}

TEST_P(Launch, StreamsFromInsideAPackage) {
  makeStreaming().write(path);
  std::string bytes = readFile(path);
  std::string package = scratch.write("package", "before:" + bytes + ":after");
  FileDescriptor outer = require(FileDescriptor::openToRead(package));
  Runner runner = instantiate(load(require(run::make<snug_file>(
      snug_file_open_descriptor, outer.get(), 7, bytes.size()))));
  // The caller's position has not moved.
  EXPECT_EQ(require(readToEnd(outer, package)).size(), bytes.size() + 13);
  outer.close();
  ASSERT_TRUE(isOk(runner.write(input(Main, 1), rowNumbers(3, 1))));
  EXPECT_EQ(runner.run(Main, {1, 1}), (Floats{40, 25}));

  scratch.write("package", bytes);
  EXPECT_TRUE(isRefused(runner.call(Main), SNUG_BAD_FILE, "at offset 7"));
}

TEST(Api, RefusesARangeThatHoldsNoFile) {
  Scratch scratch;
  makeChain(2).write(scratch.path("a"));
  uint64_t sizeBytes = readFile(scratch.path("a")).size();
  FileDescriptor outer = require(FileDescriptor::openToRead(scratch.path("a")));
  snug_file *file = nullptr;
  for (auto [offset, size, cause] :
       {std::tuple<uint64_t, uint64_t, const char *>{1, sizeBytes, "the end"},
        {UINT64_MAX, 2, "the end"},
        {1, sizeBytes - 1, "not a .snug file"},
        {0, sizeBytes - 1, "truncated"}})
    EXPECT_TRUE(
        isRefused(snug_file_open_descriptor(outer.get(), offset, size, &file),
                  SNUG_BAD_FILE, cause));
  EXPECT_TRUE(isRefused(snug_file_open_descriptor(-1, 0, sizeBytes, &file),
                        SNUG_IO_ERROR, "cannot open descriptor -1"));
}

#ifndef _WIN32
TEST_P(Launch, AForkedChildGetsErrorsAndDoesNotHang) {
  Runner runner = start(makeSample());
  EXPECT_EQ(runner.run(Step, {1, 1}), (Floats{31, 57}));
  pid_t child = fork();
  if (child == 0) {
    alarm(20);
    snug_arena *arena = nullptr;
    bool hasErrors = runner.call(Step) == SNUG_UNSUPPORTED &&
                     snug_arena_create(getDevice(), &arena) == SNUG_UNSUPPORTED;
    runner.instance.reset();
    device.reset();
    _exit(hasErrors ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(runner.run(Step, {1, 1}), (Floats{41, 73}));
}
#endif

} // namespace
} // namespace snug::test
