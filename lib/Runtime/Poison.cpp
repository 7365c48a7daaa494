//===- Poison.cpp - Overwrite the arena's dead bytes ----------------------===//
// The barriers name the dead bytes alone, so validation still sees a read of a
// live value that lacks its barrier. It cannot see a missing write-after-read
// barrier, since any barrier orders those.
//===----------------------------------------------------------------------===//

#include "Poison.h"

#include "snug/Support/Sizes.h"

#include <algorithm>

namespace snug::runtime {

std::vector<ByteRange>
findDeadRanges(std::span<const format::LiveRange> liveRanges,
               uint64_t arenaBytes, uint64_t step, uint64_t nextStep) {
  std::vector<ByteRange> kept;
  for (const format::LiveRange &live : liveRanges)
    if (live.lower <= step && nextStep < live.upper && live.sizeBytes != 0)
      kept.push_back({live.offsetBytes, live.sizeBytes});
  std::ranges::sort(kept, {}, &ByteRange::offsetBytes);
  kept.push_back({arenaBytes, 0});

  constexpr uint64_t wordBytes = sizeof(poisonWord);
  std::vector<ByteRange> dead;
  uint64_t begin = 0;
  for (const ByteRange &range : kept) {
    uint64_t end = roundDown(range.offsetBytes, wordBytes);
    if (begin < end)
      dead.push_back({begin, end - begin});
    begin = std::max(begin,
                     roundUp(range.offsetBytes + range.sizeBytes, wordBytes));
  }
  return dead;
}

void recordPoison(const Context &context, VkCommandBuffer commands,
                  const ArenaMap &arena, std::span<const ByteRange> ranges) {
  if (ranges.empty())
    return;
  constexpr VkPipelineStageFlags stages =
      VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  constexpr VkAccessFlags writes =
      VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  std::vector<VkBufferMemoryBarrier> barriers;
  for (ByteRange rest : ranges) {
    while (rest.sizeBytes != 0) {
      Address start = arena.locate(rest.offsetBytes);
      uint64_t sizeBytes =
          arena.segmentBytes == 0
              ? rest.sizeBytes
              : std::min(rest.sizeBytes,
                         arena.segmentBytes - start.offsetBytes);
      barriers.push_back({.sType = VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
                          .srcAccessMask = writes,
                          .dstAccessMask = writes | VK_ACCESS_SHADER_READ_BIT,
                          .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                          .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                          .buffer = start.buffer.get(),
                          .offset = start.offsetBytes,
                          .size = sizeBytes});
      rest = {rest.offsetBytes + sizeBytes, rest.sizeBytes - sizeBytes};
    }
  }
  auto addBarrier = [&] {
    context.vk.vkCmdPipelineBarrier(commands, stages, stages, 0, 0, nullptr,
                                    barriers.size(), barriers.data(), 0,
                                    nullptr);
  };
  addBarrier();
  for (const VkBufferMemoryBarrier &range : barriers)
    context.vk.vkCmdFillBuffer(commands, range.buffer, range.offset, range.size,
                               poisonWord);
  addBarrier();
}

} // namespace snug::runtime
