//===- Uploads.cpp - Copy streamed constants to the arena -----------------===//
// The file is read straight into the arena, or into the staging. No page of it
// is mapped, so none counts as resident, and a truncated file is an error.
//===----------------------------------------------------------------------===//

#include "Uploads.h"

#include <algorithm>

namespace snug::runtime {
namespace {

/// Row numbers are fetched this many at a time, onto the stack.
constexpr uint64_t batchNumberCount = 1024;

/// `read` fills a piece, given its offset among the `sizeBytes`.
template <typename Read>
Status fillPieces(Transfer &transfer, const Address &start, uint64_t sizeBytes,
                  Read read) {
  for (uint64_t doneBytes = 0; doneBytes < sizeBytes;) {
    SNUG_TRY_LET(piece,
                 transfer.openPiece(start.buffer, start.offsetBytes + doneBytes,
                                    sizeBytes - doneBytes));
    SNUG_TRY(read(doneBytes, piece));
    doneBytes += piece.size();
  }
  return {};
}

Status readRows(const format::UploadRows &rows, const LoadedProgram &program,
                std::span<const int32_t> numbers, uint64_t offsetBytes,
                std::span<std::byte> piece) {
  while (!piece.empty()) {
    uint64_t row =
        std::min<uint64_t>(std::max(numbers[offsetBytes / rows.rowBytes], 0),
                           rows.tableRowCount - 1);
    uint64_t withinBytes = offsetBytes % rows.rowBytes;
    uint64_t sizeBytes =
        std::min<uint64_t>(piece.size(), rows.rowBytes - withinBytes);
    SNUG_TRY(program.readStreamed(rows.constant,
                                  rows.constantOffsetBytes +
                                      row * rows.rowBytes + withinBytes,
                                  piece.first(sizeBytes)));
    piece = piece.subspan(sizeBytes);
    offsetBytes += sizeBytes;
  }
  return {};
}

Status uploadRows(const format::UploadRows &rows, const LoadedProgram &program,
                  const ArenaMap &arena, Transfer &transfer) {
  std::array<int32_t, batchNumberCount> batch = {};
  for (uint64_t first = 0; first < rows.numberCount; first += batch.size()) {
    std::span numbers(batch.data(),
                      std::min(batchNumberCount, rows.numberCount - first));
    Address source =
        arena.locate(rows.numbersOffsetBytes + first * sizeof(int32_t));
    SNUG_TRY(transfer.read(source.buffer, source.offsetBytes,
                           std::as_writable_bytes(numbers)));
    SNUG_TRY(fillPieces(
        transfer, arena.locate(rows.arenaOffsetBytes + first * rows.rowBytes),
        numbers.size() * rows.rowBytes,
        [&](uint64_t offsetBytes, std::span<std::byte> piece) {
          return readRows(rows, program, numbers, offsetBytes, piece);
        }));
  }
  return {};
}

} // namespace

Status runUpload(const format::Command &command, const LoadedProgram &program,
                 const ArenaMap &arena, Transfer &transfer) {
  if (const auto *rows = std::get_if<format::UploadRows>(&command))
    return uploadRows(*rows, program, arena, transfer);
  const auto &upload = std::get<format::Upload>(command);
  return fillPieces(
      transfer, arena.locate(upload.arenaOffsetBytes), upload.sizeBytes,
      [&](uint64_t offsetBytes, std::span<std::byte> piece) {
        return program.readStreamed(
            upload.constant, upload.constantOffsetBytes + offsetBytes, piece);
      });
}

} // namespace snug::runtime
