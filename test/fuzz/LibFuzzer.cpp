//===- LibFuzzer.cpp - The entry point that libFuzzer calls ---------------===//

#include "Fuzz.h"

#include <cstdint>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  snug::test::fuzz(std::as_bytes(std::span(data, size)));
  return 0;
}
