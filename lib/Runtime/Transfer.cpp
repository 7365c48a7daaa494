//===- Transfer.cpp - Move bytes between host and device ------------------===//
// Host and device take turns on the staging buffer. A second one would overlap
// their copies, at the price of memory.
//===----------------------------------------------------------------------===//

#include "Transfer.h"

#include "snug/Format/Try.h"

#include <algorithm>
#include <cstring>

namespace snug::runtime {

Result<Transfer> Transfer::create(Context &context, uint64_t stagingBytes) {
  SNUG_TRY_LET(
      staging,
      Buffer::create(context,
                     context.getMemoryTypes().isUnified ? 0 : stagingBytes,
                     Placement::Staging));
  SNUG_TRY_LET(commands, CommandList::create(context));
  return Transfer(context, std::move(staging), std::move(commands));
}

Status Transfer::endAndRun() {
  SNUG_TRY(commands.end());
  return commands.run();
}

Status Transfer::write(const Buffer &to, uint64_t offsetBytes,
                       std::span<const std::byte> bytes) {
  if (!bytes.empty() && to.getMapping()) {
    std::memcpy(to.getMapping() + offsetBytes, bytes.data(), bytes.size());
    return {};
  }
  while (!bytes.empty()) {
    if (pendingBytes == 0)
      SNUG_TRY(commands.begin());
    VkBufferCopy piece{
        .srcOffset = pendingBytes,
        .dstOffset = offsetBytes,
        .size = std::min<uint64_t>(bytes.size(),
                                   staging.getSizeBytes() - pendingBytes)};
    std::memcpy(staging.getMapping() + pendingBytes, bytes.data(), piece.size);
    context->vk.vkCmdCopyBuffer(commands.get(), staging.get(), to.get(), 1,
                                &piece);
    pendingBytes += piece.size;
    offsetBytes += piece.size;
    bytes = bytes.subspan(piece.size);
    if (pendingBytes == staging.getSizeBytes())
      SNUG_TRY(flush());
  }
  return {};
}

Status Transfer::flush() {
  return std::exchange(pendingBytes, 0) == 0 ? Status() : endAndRun();
}

Status Transfer::read(const Buffer &from, uint64_t offsetBytes,
                      std::span<std::byte> bytes) {
  if (!bytes.empty() && from.getMapping()) {
    std::memcpy(bytes.data(), from.getMapping() + offsetBytes, bytes.size());
    return {};
  }
  SNUG_TRY(flush());
  while (!bytes.empty()) {
    VkBufferCopy piece{
        .srcOffset = offsetBytes,
        .size = std::min<uint64_t>(bytes.size(), staging.getSizeBytes())};
    SNUG_TRY(commands.begin());
    context->vk.vkCmdCopyBuffer(commands.get(), from.get(), staging.get(), 1,
                                &piece);
    SNUG_TRY(endAndRun());
    std::memcpy(bytes.data(), staging.getMapping(), piece.size);
    offsetBytes += piece.size;
    bytes = bytes.subspan(piece.size);
  }
  return {};
}

Status Transfer::fill(const Buffer &buffer, uint32_t word) {
  if (!buffer.get())
    return {};
  SNUG_TRY(flush());
  SNUG_TRY(commands.begin());
  context->vk.vkCmdFillBuffer(commands.get(), buffer.get(), 0, VK_WHOLE_SIZE,
                              word);
  return endAndRun();
}

} // namespace snug::runtime
