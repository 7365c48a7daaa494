//===- Transfer.cpp - Move bytes between host and device ------------------===//
// Host and device take turns on the staging buffer. A second one would overlap
// their copies, at the price of memory.
//===----------------------------------------------------------------------===//

#include "Transfer.h"

#include "snug/Support/Try.h"

#include <algorithm>
#include <cstring>

namespace snug::runtime {

bool Transfer::readsDirectly(const Buffer &from, uint64_t sizeBytes) const {
  // Up to here, uncached memory takes less time than a submission.
  constexpr uint64_t maxUncachedBytes = 16 << 10;
  return from.getMapping() && (!context->getMemoryTypes().readsThroughStaging ||
                               sizeBytes <= maxUncachedBytes);
}

Result<Transfer> Transfer::create(Context &context, uint64_t stagingBytes) {
  SNUG_TRY_LET(
      staging,
      Buffer::create(context,
                     context.getMemoryTypes().needsStaging() ? stagingBytes : 0,
                     Placement::Staging));
  SNUG_TRY_LET(pool, CommandPool::create(context));
  SNUG_TRY_LET(commands, pool.allocate());
  return Transfer(context, std::move(staging), std::move(pool), commands);
}

Status Transfer::begin() {
  SNUG_TRY(pool.reset());
  return pool.begin(commands);
}

Status Transfer::beginWrites() {
  if (!isRecording)
    SNUG_TRY(begin());
  isRecording = true;
  return {};
}

Status Transfer::endAndRun() {
  SNUG_TRY(pool.end(commands));
  return pool.run(commands);
}

Result<std::span<std::byte>> Transfer::openPiece(const Buffer &to,
                                                 uint64_t offsetBytes,
                                                 uint64_t sizeBytes) {
  if (to.getMapping())
    return std::span(to.getMapping() + offsetBytes, sizeBytes);
  if (pendingBytes == staging.getSizeBytes())
    SNUG_TRY(flush());
  SNUG_TRY(beginWrites());
  VkBufferCopy piece{
      .srcOffset = pendingBytes,
      .dstOffset = offsetBytes,
      .size = std::min(sizeBytes, staging.getSizeBytes() - pendingBytes)};
  context->vk.vkCmdCopyBuffer(commands, staging.get(), to.get(), 1, &piece);
  pendingBytes += piece.size;
  return std::span(staging.getMapping() + piece.srcOffset, piece.size);
}

Status Transfer::write(const Buffer &to, uint64_t offsetBytes,
                       std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    SNUG_TRY_LET(piece, openPiece(to, offsetBytes, bytes.size()));
    std::memcpy(piece.data(), bytes.data(), piece.size());
    offsetBytes += piece.size();
    bytes = bytes.subspan(piece.size());
  }
  return {};
}

Status Transfer::copy(const Buffer &from, uint64_t fromBytes, const Buffer &to,
                      uint64_t toBytes, uint64_t sizeBytes) {
  if (readsDirectly(from, sizeBytes))
    return write(to, toBytes, {from.getMapping() + fromBytes, sizeBytes});
  SNUG_TRY(beginWrites());
  VkBufferCopy range{
      .srcOffset = fromBytes, .dstOffset = toBytes, .size = sizeBytes};
  context->vk.vkCmdCopyBuffer(commands, from.get(), to.get(), 1, &range);
  return {};
}

Status Transfer::flush() {
  bool wasRecording = isRecording;
  discard();
  return wasRecording ? endAndRun() : Status();
}

Result<std::span<const std::byte>> Transfer::readPiece(const Buffer &from,
                                                       uint64_t offsetBytes,
                                                       uint64_t sizeBytes) {
  using Bytes = std::span<const std::byte>;
  if (readsDirectly(from, sizeBytes))
    return Bytes(from.getMapping() + offsetBytes, sizeBytes);
  SNUG_TRY(flush());
  VkBufferCopy piece{.srcOffset = offsetBytes,
                     .size = std::min(sizeBytes, staging.getSizeBytes())};
  SNUG_TRY(begin());
  context->vk.vkCmdCopyBuffer(commands, from.get(), staging.get(), 1, &piece);
  SNUG_TRY(endAndRun());
  if (context->getMemoryTypes().readsThroughStaging)
    SNUG_TRY(staging.invalidate());
  return Bytes(staging.getMapping(), piece.size);
}

Status Transfer::read(const Buffer &from, uint64_t offsetBytes,
                      std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    SNUG_TRY_LET(piece, readPiece(from, offsetBytes, bytes.size()));
    std::memcpy(bytes.data(), piece.data(), piece.size());
    offsetBytes += piece.size();
    bytes = bytes.subspan(piece.size());
  }
  return {};
}

Status Transfer::fill(const Buffer &buffer, uint64_t offsetBytes,
                      uint64_t sizeBytes, uint32_t word) {
  if (sizeBytes == 0)
    return {};
  SNUG_TRY(flush());
  SNUG_TRY(begin());
  context->vk.vkCmdFillBuffer(commands, buffer.get(), offsetBytes, sizeBytes,
                              word);
  return endAndRun();
}

} // namespace snug::runtime
