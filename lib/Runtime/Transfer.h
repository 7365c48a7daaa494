//===- Transfer.h - Move bytes between host and device ----------*- C++ -*-===//

#ifndef SNUG_LIB_RUNTIME_TRANSFER_H
#define SNUG_LIB_RUNTIME_TRANSFER_H

#include "Buffer.h"
#include "CommandList.h"

#include <span>

namespace snug::runtime {

/// Copies directly where memory is unified, and otherwise in pieces through one
/// staging buffer. The device must not be using the buffers meanwhile.
class Transfer {
public:
  /// `stagingBytes` may be 0 only if no bytes will be moved.
  static Result<Transfer> create(Context &context, uint64_t stagingBytes);

  /// Small writes share a submission, so they are complete only after `flush`,
  /// and must not overlap until then.
  Status write(const Buffer &to, uint64_t offsetBytes,
               std::span<const std::byte> bytes);
  Status flush();

  Status read(const Buffer &from, uint64_t offsetBytes,
              std::span<std::byte> bytes);
  Status fill(const Buffer &buffer, uint32_t word);

private:
  Transfer(Context &context, Buffer staging, CommandList commands)
      : context(&context), staging(std::move(staging)),
        commands(std::move(commands)) {}
  Status endAndRun();

  Context *context;
  Buffer staging;
  CommandList commands;
  /// Of `staging`, awaiting `flush`. `commands` is recording unless this is 0.
  uint64_t pendingBytes = 0;
};

} // namespace snug::runtime

#endif // SNUG_LIB_RUNTIME_TRANSFER_H
