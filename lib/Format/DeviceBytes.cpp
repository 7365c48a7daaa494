//===- DeviceBytes.cpp - What the launcher allocates ----------------------===//
// Staging sizes depend on the program alone. The total then only grows with the
// granule and with the need for staging, which makes a preset's an upper bound.
//===----------------------------------------------------------------------===//

#include "snug/Format/DeviceBytes.h"

#include "snug/Format/Sizes.h"
#include "snug/Support/Sizes.h"
#include "snug/TensorIO/Tensors.h"

#include <algorithm>

namespace snug::format {
namespace {

/// Each piece costs a submission, which would dominate for smaller ones.
constexpr uint64_t minPieceBytes = 256 << 10;
constexpr uint64_t maxPieceBytes = 8 << 20;
/// Large models get larger pieces, for at most this fraction of their arena.
constexpr uint64_t arenaToStagingRatio = 16;
/// Blocks fill up to this size: few allocations, none of which is hard to find
/// room for.
constexpr uint64_t maxBlockBytes = 256 << 20;

uint64_t sumAllocations(const Block &block, const Target &target) {
  uint64_t count = countSegments(block);
  if (count == 0)
    return 0;
  return addSaturating(
      multiplySaturating(count - 1,
                         getAllocationBytes(block.segmentBytes, target)),
      getAllocationBytes(getSegmentBytes(block, count - 1), target));
}

uint64_t sumAllocations(const Program &program, BlockKind kind,
                        const Target &target) {
  uint64_t totalBytes = 0;
  for (const Block &block : program.blocks)
    if (block.kind == kind)
      totalBytes = addSaturating(totalBytes, sumAllocations(block, target));
  return totalBytes;
}

uint64_t choosePieceBytes(uint64_t spareBytes) {
  return std::clamp(roundDown(spareBytes, minPieceBytes), minPieceBytes,
                    maxPieceBytes);
}

} // namespace

uint64_t getMaxSegmentBytes(const Target &target) {
  return roundDown(target.maxAllocationBytes, target.alignmentBytes);
}

// In the first block that has room, since a large constant may have ended the
// use of one early.
Range reserveRange(Program &program, BlockKind kind, uint64_t sizeBytes,
                   const Target &target) {
  uint64_t slotBytes = roundUp(sizeBytes, target.alignmentBytes);
  auto block = std::ranges::find_if(program.blocks, [&](const Block &each) {
    return each.kind == kind &&
           fitsWithin(each.sizeBytes, slotBytes,
                      std::min(maxBlockBytes, target.maxAllocationBytes));
  });
  if (block == program.blocks.end())
    block = program.blocks.insert(block, {kind, 0});
  Range range{static_cast<uint32_t>(block - program.blocks.begin()),
              block->sizeBytes, sizeBytes};
  block->sizeBytes += slotBytes;
  return range;
}

const Block &getArena(const Program &program) {
  return *std::ranges::find(program.blocks, BlockKind::Arena, &Block::kind);
}

uint64_t getArenaBytes(const Program &program) {
  auto arena =
      std::ranges::find(program.blocks, BlockKind::Arena, &Block::kind);
  return arena == program.blocks.end() ? 0 : arena->sizeBytes;
}

uint64_t sumBlockBytes(const Program &program, BlockKind kind) {
  uint64_t totalBytes = 0;
  for (const Block &block : program.blocks)
    if (block.kind == kind)
      totalBytes = addSaturating(totalBytes, block.sizeBytes);
  return totalBytes;
}

uint64_t countSegments(const Block &block) {
  if (block.sizeBytes == 0)
    return 0;
  return block.segmentBytes == 0
             ? 1
             : (block.sizeBytes - 1) / block.segmentBytes + 1;
}

uint64_t getSegmentBytes(const Block &block, uint64_t segment) {
  if (block.segmentBytes == 0)
    return block.sizeBytes;
  return std::min(block.segmentBytes,
                  block.sizeBytes - segment * block.segmentBytes);
}

uint64_t getUploadedBytes(const Upload &upload) { return upload.sizeBytes; }

uint64_t getUploadedBytes(const UploadRows &upload) {
  return multiplySaturating(upload.numberCount, upload.rowBytes);
}

uint64_t getCopiedBytes(const SpillCopy &copy) {
  uint64_t sizeBytes = copy.runBytes;
  for (const SpillCopy::Dimension &dimension : copy.dimensions)
    sizeBytes = multiplySaturating(sizeBytes, dimension.count);
  return sizeBytes;
}

uint64_t getNumbersBytes(const UploadRows &upload) {
  return multiplySaturating(upload.numberCount, sizeof(int32_t));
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
    cover(getSizesBytes(entry));
    for (const Command &command : entry.commands) {
      if (const auto *upload = std::get_if<Upload>(&command))
        cover(upload->sizeBytes);
      else if (const auto *rows = std::get_if<UploadRows>(&command))
        cover(std::max(getUploadedBytes(*rows), getNumbersBytes(*rows)));
      else if (const auto *copy = std::get_if<SpillCopy>(&command))
        cover(getCopiedBytes(*copy));
      else if (std::holds_alternative<Branch>(command) ||
               std::holds_alternative<Loop>(command))
        cover(1);
    }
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

uint64_t countAllocations(const Program &program, const Target &target) {
  auto countStaging = [&](uint64_t sizeBytes) -> uint64_t {
    return getStagingAllocationBytes(sizeBytes, target) != 0;
  };
  uint64_t constantCount = 0;
  uint64_t instanceCount = countStaging(getCallStagingBytes(program));
  for (const Block &block : program.blocks) {
    if (block.kind == BlockKind::Constants)
      constantCount += countSegments(block);
    else if (block.kind != BlockKind::External)
      instanceCount = addSaturating(instanceCount, countSegments(block));
  }
  return addSaturating(
      constantCount,
      std::max(countStaging(getLoadStagingBytes(program)), instanceCount));
}

} // namespace snug::format
