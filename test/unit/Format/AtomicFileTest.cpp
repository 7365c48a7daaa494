//===- AtomicFileTest.cpp - Files that are whole or absent ----------------===//

#include "snug/Support/AtomicFile.h"

#include "Testing.h"
#include "snug/Support/MappedFile.h"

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

TEST(AtomicFile, TakesAnyUnicodeName) {
  Scratch scratch;
  std::string path = scratch.write("é犬😀", "old");
  ASSERT_TRUE(succeeds(writeFileAtomically(path, "new")));
  EXPECT_EQ(require(MappedFile::open(path)).getBytes()[0], std::byte{'n'});
  EXPECT_EQ(scratch.countFiles(), 1);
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
