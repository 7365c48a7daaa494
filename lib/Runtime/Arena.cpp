//===- Arena.cpp - The memory that calls take turns in --------------------===//

#include "Arena.h"

#include "snug/Format/DeviceBytes.h"
#include "snug/Support/Try.h"

#include <algorithm>

namespace snug::runtime {

Status Arena::reserve(const format::Program &program) {
  const format::Block &block = format::getArena(program);
  std::vector<uint64_t> sizes;
  sizes.reserve(segments.size());
  for (const Buffer &segment : segments)
    sizes.push_back(segment.getSizeBytes());
  uint64_t count = std::max<uint64_t>(format::countSegments(block), 1);
  std::vector<uint64_t> newSizes = sizes;
  newSizes.resize(std::max<uint64_t>(sizes.size(), count));
  for (uint64_t index = 0; index < count; ++index)
    newSizes[index] =
        std::max(newSizes[index], format::getSegmentBytes(block, index));
  uint64_t newStagingBytes =
      std::max(stagingBytes, format::getCallStagingBytes(program));
  bool stagingFits = newStagingBytes == stagingBytes ||
                     !device->context.getMemoryTypes().needsStaging();
  if (transfer && newSizes == sizes && stagingFits)
    return {};

  // The old buffers go first, so the peak is that of the largest tenant.
  ++generation;
  occupant = nullptr;
  segments.clear();
  transfer.reset();
  stagingBytes = 0;
  std::vector<Buffer> newSegments;
  for (uint64_t sizeBytes : newSizes) {
    SNUG_TRY_LET(segment,
                 Buffer::create(device->context, sizeBytes, Placement::Device));
    newSegments.push_back(std::move(segment));
  }
  SNUG_TRY_LET(newTransfer, Transfer::create(device->context, newStagingBytes));
  segments = std::move(newSegments);
  transfer.emplace(std::move(newTransfer));
  stagingBytes = newStagingBytes;
  return {};
}

ArenaMap Arena::getMap(const format::Program &program) const {
  return {segments, format::getArena(program).segmentBytes};
}

} // namespace snug::runtime
