//===- DeviceBytes.cpp - What the launcher allocates ----------------------===//
// Staging sizes depend on the program alone. The total then only grows with the
// granule and with the need for staging, which makes a preset's an upper bound.
//===----------------------------------------------------------------------===//

#include "snug/Format/DeviceBytes.h"

#include "snug/Format/Sizes.h"
#include "snug/Format/Tensors.h"

#include <algorithm>

namespace snug::format {
namespace {

/// Each piece costs a submission, which would dominate for smaller ones.
constexpr uint64_t minPieceBytes = 256 << 10;
constexpr uint64_t maxPieceBytes = 8 << 20;
/// Large models get larger pieces, for at most this fraction of their arena.
constexpr uint64_t arenaToStagingRatio = 16;

uint64_t sumAllocations(const Program &program, BlockKind kind,
                        const Target &target) {
  uint64_t totalBytes = 0;
  for (const Block &block : program.blocks)
    if (block.kind == kind)
      totalBytes = addSaturating(totalBytes,
                                 getAllocationBytes(block.sizeBytes, target));
  return totalBytes;
}

uint64_t choosePieceBytes(uint64_t spareBytes) {
  return std::clamp(roundDown(spareBytes, minPieceBytes), minPieceBytes,
                    maxPieceBytes);
}

} // namespace

uint64_t getArenaBytes(const Program &program) {
  auto arena =
      std::ranges::find(program.blocks, BlockKind::Arena, &Block::kind);
  return arena == program.blocks.end() ? 0 : arena->sizeBytes;
}

uint64_t getCallStagingBytes(const Program &program) {
  uint64_t largestBytes = 0;
  auto cover = [&](uint64_t sizeBytes) {
    largestBytes = std::max(largestBytes, sizeBytes);
  };
  for (const State &state : program.states)
    cover(getTensorBytes(state.tensor));
  for (const Entry &entry : program.entries) {
    for (const std::vector<Tensor> *tensors : {&entry.inputs, &entry.results})
      for (const Tensor &tensor : *tensors)
        cover(getTensorBytes(tensor));
    for (const Exposed &exposed : entry.exposed)
      cover(getTensorBytes(exposed.tensor));
    for (const Command &command : entry.commands)
      if (std::holds_alternative<Branch>(command) ||
          std::holds_alternative<Loop>(command))
        cover(1);
  }
  return std::min(largestBytes, choosePieceBytes(getArenaBytes(program) /
                                                 arenaToStagingRatio));
}

uint64_t getLoadStagingBytes(const Program &program) {
  uint64_t storedBytes = 0;
  for (const Constant &constant : program.constants)
    if (program.blocks[constant.block].kind == BlockKind::Constants)
      storedBytes = addSaturating(storedBytes, constant.stored.sizeBytes);
  uint64_t laterBytes =
      addSaturating(getArenaBytes(program), getCallStagingBytes(program));
  return std::min(storedBytes, choosePieceBytes(laterBytes));
}

uint64_t getStagingAllocationBytes(uint64_t sizeBytes, const Target &target) {
  return target.unifiedMemory ? 0 : getAllocationBytes(sizeBytes, target);
}

uint64_t getAllocationBytes(uint64_t sizeBytes, const Target &target) {
  // Buffers hold whole words, since vkCmdFillBuffer writes no less.
  return roundUp(sizeBytes, std::max<uint64_t>(target.allocationGranuleBytes,
                                               sizeof(uint32_t)));
}

uint64_t getInstanceBytes(const Program &program, const Target &target) {
  return addSaturating(
      addSaturating(sumAllocations(program, BlockKind::Arena, target),
                    sumAllocations(program, BlockKind::State, target)),
      getStagingAllocationBytes(getCallStagingBytes(program), target));
}

uint64_t getDeviceBytes(const Program &program, const Target &target) {
  return addSaturating(
      sumAllocations(program, BlockKind::Constants, target),
      std::max(getStagingAllocationBytes(getLoadStagingBytes(program), target),
               getInstanceBytes(program, target)));
}

} // namespace snug::format
