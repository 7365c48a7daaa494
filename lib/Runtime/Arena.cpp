//===- Arena.cpp - The memory that calls take turns in --------------------===//

#include "Arena.h"

#include "snug/Format/DeviceBytes.h"
#include "snug/Format/Try.h"

#include <algorithm>

namespace snug::runtime {

Status Arena::reserve(const format::Program &program) {
  uint64_t newBytes =
      std::max(buffer.getSizeBytes(), format::getArenaBytes(program));
  uint64_t newStagingBytes =
      std::max(stagingBytes, format::getCallStagingBytes(program));
  bool stagingFits = newStagingBytes == stagingBytes ||
                     device->context.getMemoryTypes().isUnified;
  if (transfer && newBytes == buffer.getSizeBytes() && stagingFits)
    return {};

  // The old buffers go first, so the peak is that of the largest tenant.
  ++generation;
  occupant = nullptr;
  buffer = Buffer();
  transfer.reset();
  stagingBytes = 0;
  SNUG_TRY_LET(newBuffer,
               Buffer::create(device->context, newBytes, Placement::Device));
  SNUG_TRY_LET(newTransfer, Transfer::create(device->context, newStagingBytes));
  buffer = std::move(newBuffer);
  transfer.emplace(std::move(newTransfer));
  stagingBytes = newStagingBytes;
  return {};
}

} // namespace snug::runtime
