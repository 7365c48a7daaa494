//===- Replay.cpp - Run a fuzz target on its corpus -----------------------===//
// A file whose name starts with "bad-" must be refused, and any other accepted,
// so the corpus cannot go stale unnoticed.
//===----------------------------------------------------------------------===//

#include "Fuzz.h"
#include "snug/Support/MappedFile.h"

#include <filesystem>
#include <iostream>

int main(int argc, char **argv) {
  snug::test::ensure(argc == 2 && !std::filesystem::is_empty(argv[1]));
  int status = 0;
  for (const auto &item : std::filesystem::directory_iterator(argv[1])) {
    snug::Result<snug::MappedFile> file =
        snug::MappedFile::open(item.path().string());
    snug::test::ensure(file.ok());
    bool isBad = item.path().filename().string().starts_with("bad-");
    if (snug::test::fuzz(file->getBytes()) == isBad) {
      std::cerr << item.path()
                << (isBad ? " was accepted\n" : " was refused\n");
      status = 1;
    }
  }
  return status;
}
