//===- Testing.h - Assertions and files for tests ---------------*- C++ -*-===//

#ifndef SNUG_TEST_UNIT_FORMAT_TESTING_H
#define SNUG_TEST_UNIT_FORMAT_TESTING_H

#include "snug/Support/Paths.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <gtest/gtest.h>
#include <iostream>
#include <random>
#include <span>
#include <sstream>
#include <vector>

namespace snug::test {

/// Takes a `Status` or a `Result`.
testing::AssertionResult succeeds(const auto &outcome) {
  if (outcome.ok())
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << outcome.error().message;
}

inline testing::AssertionResult contains(std::string_view text,
                                         std::string_view part) {
  if (text.find(part) != std::string_view::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << '"' << text << "\" lacks \"" << part << '"';
}

testing::AssertionResult failsWith(const auto &outcome, std::string_view part) {
  if (outcome.ok())
    return testing::AssertionFailure() << "it succeeded";
  return contains(outcome.error().message, part);
}

/// For set-up, without which a test cannot go on.
template <typename T>
T require(Result<T> result) {
  if (!result.ok()) {
    std::cerr << "set-up failed: " << result.error().message << "\n";
    std::abort();
  }
  return std::move(*result);
}

template <typename T>
std::span<const std::byte> asBytes(const std::vector<T> &values) {
  return std::as_bytes(std::span(values));
}

inline std::span<const std::byte> asBytes(std::string_view text) {
  return std::as_bytes(std::span(text));
}

template <typename T>
std::vector<std::byte> copyBytes(const std::vector<T> &values) {
  return {asBytes(values).begin(), asBytes(values).end()};
}

inline std::string readFile(const std::string &path) {
  std::ostringstream contents;
  contents << std::ifstream(toPath(path), std::ios::binary).rdbuf();
  return contents.str();
}

/// An empty folder, removed with all that it holds.
class Scratch {
public:
  Scratch() {
    do
      folder = testing::TempDir() + "snug-test-" +
               std::to_string(std::random_device()());
    while (!std::filesystem::create_directory(folder));
  }
  Scratch(const Scratch &) = delete;
  ~Scratch() { std::filesystem::remove_all(folder); }

  std::string path(const std::string &name) const {
    return folder + "/" + name;
  }

  std::string write(const std::string &name, std::string_view contents) const {
    std::ofstream(toPath(path(name)), std::ios::binary) << contents;
    return path(name);
  }

  ptrdiff_t countFiles() const {
    return std::distance(std::filesystem::directory_iterator(folder), {});
  }

private:
  std::string folder;
};

} // namespace snug::test

#endif // SNUG_TEST_UNIT_FORMAT_TESTING_H
