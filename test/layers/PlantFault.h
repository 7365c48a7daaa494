//===- PlantFault.h - Make a shader wrong, as a driver might ----*- C++ -*-===//

#ifndef SNUG_TEST_LAYERS_PLANTFAULT_H
#define SNUG_TEST_LAYERS_PLANTFAULT_H

#include <cstdint>
#include <map>
#include <span>
#include <sstream>

namespace snug::test {

/// `fault` is SPIR-V opcodes: the old one, the new one that replaces it, and
/// any others that a shader must hold to be altered.
inline void plantFault(const char *fault, std::span<uint32_t> words) {
  constexpr size_t headerWords = 5;
  std::multimap<uint32_t, uint32_t *> instructions;
  for (size_t at = headerWords; at < words.size(); at += words[at] >> 16)
    instructions.emplace(words[at] & 0xffff, &words[at]);

  std::istringstream opcodes(fault);
  uint32_t old = 0, planted = 0;
  opcodes >> old >> planted;
  for (uint32_t needed = 0; opcodes >> needed;)
    if (!instructions.contains(needed))
      return;
  for (auto [opcode, word] : instructions)
    if (opcode == old)
      *word ^= old ^ planted;
}

} // namespace snug::test

#endif // SNUG_TEST_LAYERS_PLANTFAULT_H
