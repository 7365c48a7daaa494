//===- Fuzz.h - What each fuzz target defines -------------------*- C++ -*-===//

#ifndef SNUG_TEST_FUZZ_FUZZ_H
#define SNUG_TEST_FUZZ_FUZZ_H

#include <cstddef>
#include <cstdlib>
#include <span>

namespace snug::test {

/// Reads `bytes`, and tells whether they were accepted.
bool fuzz(std::span<const std::byte> bytes);

/// Unlike `assert`, it holds in every build type.
inline void ensure(bool condition) {
  if (!condition)
    std::abort();
}

} // namespace snug::test

#endif // SNUG_TEST_FUZZ_FUZZ_H
