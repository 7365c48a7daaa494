//===- SpillStore.cpp - Intermediates outside the device ------------------===//

#include "SpillStore.h"

#include "snug/Format/DeviceBytes.h"
#include "snug/Support/Try.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <ranges>
#include <utility>

namespace snug::runtime {
namespace {

/// `piece` starts at `doneBytes` of what `copy` has in the arena. Calls `visit`
/// with each part of it that is one run of the store, and where that lies.
template <typename Byte, typename Visitor>
Status forEachPart(const format::SpillCopy &copy, uint64_t trip,
                   uint64_t doneBytes, std::span<Byte> piece, Visitor visit) {
  while (!piece.empty()) {
    uint64_t run = doneBytes / copy.runBytes,
             withinBytes = doneBytes % copy.runBytes;
    uint64_t offsetBytes = copy.spillOffsetBytes +
                           trip * static_cast<uint64_t>(copy.tripBytes) +
                           withinBytes;
    for (const auto &dimension : std::views::reverse(copy.dimensions)) {
      offsetBytes += run % dimension.count * dimension.strideBytes;
      run /= dimension.count;
    }
    uint64_t sizeBytes =
        std::min<uint64_t>(piece.size(), copy.runBytes - withinBytes);
    SNUG_TRY(visit(offsetBytes, piece.first(sizeBytes)));
    piece = piece.subspan(sizeBytes);
    doneBytes += sizeBytes;
  }
  return {};
}

} // namespace

Result<SpillStore> SpillStore::create(uint64_t sizeBytes,
                                      const std::string &folder) {
  SpillStore store;
  if (sizeBytes == 0)
    return store;
  if (!folder.empty()) {
    store.fileName = "a spill file in " + folder;
    SNUG_TRY_LET(file, FileDescriptor::createScratch(folder, store.fileName));
    store.file = std::move(file);
    return store;
  }
  // Zeros from the system take no memory until they are written.
  if (std::in_range<size_t>(sizeBytes))
    store.memory.reset(static_cast<std::byte *>(std::calloc(sizeBytes, 1)));
  if (!store.memory)
    return Error{"cannot allocate " + std::to_string(sizeBytes) +
                     " bytes of host memory to spill into; name a spill folder",
                 ErrorKind::OutOfMemory};
  return store;
}

Status SpillStore::read(uint64_t offsetBytes,
                        std::span<std::byte> bytes) const {
  if (!memory)
    return readFully(file, offsetBytes, bytes, fileName);
  std::memcpy(bytes.data(), memory.get() + offsetBytes, bytes.size());
  return {};
}

Status SpillStore::write(uint64_t offsetBytes,
                         std::span<const std::byte> bytes) {
  if (!memory)
    return writeFully(file, offsetBytes, bytes, fileName);
  std::memcpy(memory.get() + offsetBytes, bytes.data(), bytes.size());
  return {};
}

Status SpillStore::run(const format::SpillCopy &copy, uint64_t trip,
                       const ArenaMap &arena, Transfer &transfer) {
  Address start = arena.locate(copy.arenaOffsetBytes);
  uint64_t sizeBytes = format::getCopiedBytes(copy);
  if (copy.isToArena)
    return transfer.fillPieces(
        start.buffer, start.offsetBytes, sizeBytes,
        [&](uint64_t doneBytes, std::span<std::byte> piece) {
          return forEachPart(copy, trip, doneBytes, piece,
                             std::bind_front(&SpillStore::read, this));
        });
  for (uint64_t doneBytes = 0; doneBytes < sizeBytes;) {
    SNUG_TRY_LET(piece,
                 transfer.readPiece(start.buffer, start.offsetBytes + doneBytes,
                                    sizeBytes - doneBytes));
    SNUG_TRY(forEachPart(copy, trip, doneBytes, piece,
                         std::bind_front(&SpillStore::write, this)));
    doneBytes += piece.size();
  }
  return {};
}

} // namespace snug::runtime
