//===- FloatControls.cpp - Keep NaN, infinity and signed zero -------------===//
// By default a driver may assume that no value is one of these. The launcher
// forbids that, not the compiler, so that one file suits devices with and
// without the mode.
//===----------------------------------------------------------------------===//

#include "FloatControls.h"

#include "Spirv.h"

#include <array>
#include <bit>

namespace snug::runtime {

std::vector<uint32_t> preserveSpecialValues(std::span<const uint32_t> kernel,
                                            FloatControls offered) {
  using namespace spirv;
  constexpr uint32_t float16 = 9, float64 = 10;
  constexpr uint32_t preserveMode = 4461, preserveCapability = 4466;
  constexpr auto extension = std::bit_cast<std::array<uint32_t, 6>>(
      std::array<char, 24>{"SPV_KHR_float_controls"});

  std::vector<uint32_t> widths(offered.f32 ? 1 : 0, 32);
  const uint32_t *capabilitiesEnd = nullptr, *entryPointsEnd = nullptr;
  uint32_t function = 0;
  bool isDeclared = false;
  forEachInstruction(kernel, [&](spirv::Instruction each) {
    if (each.op == OpCapability) {
      uint32_t capability = each.getOperand(0);
      if (capability == float16 && offered.f16)
        widths.push_back(16);
      if (capability == float64 && offered.f64)
        widths.push_back(64);
      isDeclared |= capability == preserveCapability;
      capabilitiesEnd = each.words.data() + each.words.size();
    } else if (each.op == OpEntryPoint) {
      function = each.getOperand(1);
      entryPointsEnd = each.words.data() + each.words.size();
    }
  });
  if (widths.empty() || isDeclared || !capabilitiesEnd || !entryPointsEnd ||
      entryPointsEnd < capabilitiesEnd)
    return {kernel.begin(), kernel.end()};

  std::vector<uint32_t> words(kernel.data(), capabilitiesEnd);
  auto append = [&](std::span<const uint32_t> more) {
    words.insert(words.end(), more.begin(), more.end());
  };
  append(std::to_array<uint32_t>({2 << 16 | OpCapability, preserveCapability,
                                  (1 + extension.size()) << 16 | OpExtension}));
  append(extension);
  append({capabilitiesEnd, entryPointsEnd});
  for (uint32_t width : widths)
    append(std::to_array<uint32_t>(
        {4 << 16 | OpExecutionMode, function, preserveMode, width}));
  append({entryPointsEnd, kernel.data() + kernel.size()});
  return words;
}

} // namespace snug::runtime
