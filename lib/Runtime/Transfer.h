//===- Transfer.h - Move bytes between host and device ----------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_TRANSFER_H
#define SNUG_LIB_RUNTIME_TRANSFER_H

#include "Buffer.h"
#include "CommandPool.h"
#include "snug/Support/Try.h"

#include <span>

namespace snug::runtime {

/// Copies directly where memory is unified, and otherwise in pieces through one
/// staging buffer. Large reads of memory that the host does not cache go
/// through it too. The device must not be using those bytes meanwhile.
class Transfer {
public:
  /// `stagingBytes` may be 0 only if no bytes will be moved.
  static Result<Transfer> create(Context &context, uint64_t stagingBytes);

  /// Small writes share a submission, so they are complete only after `flush`,
  /// and must not overlap until then.
  Status write(const Buffer &to, uint64_t offsetBytes,
               std::span<const std::byte> bytes);
  /// A write without a copy on the host: the caller fills the memory that this
  /// gives, for the start of a range that is not empty, before any other call.
  Result<std::span<std::byte>> openPiece(const Buffer &to, uint64_t offsetBytes,
                                         uint64_t sizeBytes);
  /// The same for a whole range. `read` fills a piece, given its offset there.
  template <typename Read>
  Status fillPieces(const Buffer &to, uint64_t offsetBytes, uint64_t sizeBytes,
                    Read read) {
    for (uint64_t doneBytes = 0; doneBytes < sizeBytes;) {
      SNUG_TRY_LET(
          piece, openPiece(to, offsetBytes + doneBytes, sizeBytes - doneBytes));
      SNUG_TRY(read(doneBytes, piece));
      doneBytes += piece.size();
    }
    return {};
  }
  /// Within the device. It counts as a write.
  Status copy(const Buffer &from, uint64_t fromBytes, const Buffer &to,
              uint64_t toBytes, uint64_t sizeBytes);
  Status flush();
  /// Drops writes that a failure left without their `flush`.
  void discard() {
    pendingBytes = 0;
    isRecording = false;
  }

  Status read(const Buffer &from, uint64_t offsetBytes,
              std::span<std::byte> bytes);
  /// A read without a copy on the host: gives the start of a range that is not
  /// empty, until the next call.
  Result<std::span<const std::byte>>
  readPiece(const Buffer &from, uint64_t offsetBytes, uint64_t sizeBytes);
  /// The range is of whole words.
  Status fill(const Buffer &buffer, uint64_t offsetBytes, uint64_t sizeBytes,
              uint32_t word);

  const Buffer &getStaging() const { return staging; }

private:
  Transfer(Context &context, Buffer staging, CommandPool pool,
           VkCommandBuffer commands)
      : context(&context), staging(std::move(staging)), pool(std::move(pool)),
        commands(commands) {}
  bool readsDirectly(const Buffer &from, uint64_t sizeBytes) const;
  Status begin();
  Status endAndRun();
  /// Unless writes are pending already.
  Status beginWrites();

  Context *context;
  Buffer staging;
  CommandPool pool;
  VkCommandBuffer commands;
  /// Of `staging`, awaiting `flush`.
  uint64_t pendingBytes = 0;
  bool isRecording = false;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_TRANSFER_H
