//===- Spirv.h - Read a kernel's instructions -------------------*- C++ -*-===//
// Names are those of the SPIR-V specification, whose headers the launcher does
// without.
//===----------------------------------------------------------------------===//

#ifndef SNUG_LIB_RUNTIME_SPIRV_H
#define SNUG_LIB_RUNTIME_SPIRV_H

#include <cstdint>
#include <span>

namespace snug::runtime::spirv {

enum Op : uint16_t {
  OpExtension = 10,
  OpExtInst = 12,
  OpEntryPoint = 15,
  OpExecutionMode = 16,
  OpCapability = 17,
  OpTypeFloat = 22,
  OpConstant = 43,
  OpLoad = 61,
  OpStore = 62,
  OpDecorate = 71,
  OpConvertFToU = 109, ///< The first that computes.
  OpUDiv = 134,        ///< The first that divides.
  OpFMod = 141,        ///< The last that divides.
  OpULessThan = 176,
  OpSLessThan = 177,
  OpBitCount = 205, ///< The last that computes.
  OpAtomicLoad = 227,
  OpAtomicXor = 242,
  OpLoopMerge = 246,
  OpLabel = 248,
  OpBranchConditional = 250,
};

constexpr size_t headerWords = 5;

struct Instruction {
  /// Gives 0 past the end, as in a damaged kernel.
  uint32_t getOperand(size_t index) const {
    return index + 1 < words.size() ? words[index + 1] : 0;
  }
  bool isAtomic() const { return op >= OpAtomicLoad && op <= OpAtomicXor; }

  Op op;
  std::span<const uint32_t> words;
};

/// Stops at an instruction whose length is impossible.
template <typename Visitor>
void forEachInstruction(std::span<const uint32_t> kernel, Visitor visit) {
  for (size_t at = headerWords; at < kernel.size();) {
    size_t length = kernel[at] >> 16;
    if (length == 0 || length > kernel.size() - at)
      return;
    visit(Instruction{static_cast<Op>(kernel[at] & 0xffff),
                      kernel.subspan(at, length)});
    at += length;
  }
}

} // namespace snug::runtime::spirv

#endif // SNUG_LIB_RUNTIME_SPIRV_H
