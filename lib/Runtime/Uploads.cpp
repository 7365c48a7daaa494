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

class Uploader {
public:
  Uploader(const LoadedProgram &program, const ArenaMap &arena,
           Transfer &transfer)
      : program(program), arena(arena), transfer(transfer) {}

  Status run(const format::Upload &upload) {
    return copy(upload.constant, upload.constantOffsetBytes,
                upload.arenaOffsetBytes, upload.sizeBytes);
  }

  Status run(const format::UploadRows &rows) {
    std::array<int32_t, batchNumberCount> batch = {};
    uint64_t arenaBytes = rows.arenaOffsetBytes;
    for (uint64_t first = 0; first < rows.numberCount; first += batch.size()) {
      std::span numbers(batch.data(),
                        std::min(batchNumberCount, rows.numberCount - first));
      Address source =
          arena.locate(rows.numbersOffsetBytes + first * sizeof(int32_t));
      SNUG_TRY(transfer.read(source.buffer, source.offsetBytes,
                             std::as_writable_bytes(numbers)));
      for (int32_t number : numbers) {
        uint64_t row =
            std::min<uint64_t>(std::max(number, 0), rows.tableRowCount - 1);
        SNUG_TRY(copy(rows.constant,
                      rows.constantOffsetBytes + row * rows.rowBytes,
                      arenaBytes, rows.rowBytes));
        arenaBytes += rows.rowBytes;
      }
    }
    return {};
  }

  bool hasReadFile = false;

private:
  Status copy(uint32_t constant, uint64_t fromBytes, uint64_t toBytes,
              uint64_t sizeBytes) {
    const KeptConstants &kept = program.getKeptConstants();
    uint64_t keptBytes = std::clamp(kept.getKeptBytes(constant), fromBytes,
                                    fromBytes + sizeBytes) -
                         fromBytes;
    Address to = arena.locate(toBytes);
    if (keptBytes != 0) {
      Address from = kept.locate(constant, fromBytes);
      SNUG_TRY(transfer.copy(from.buffer, from.offsetBytes, to.buffer,
                             to.offsetBytes, keptBytes));
    }
    hasReadFile |= keptBytes != sizeBytes;
    return transfer.fillPieces(
        to.buffer, to.offsetBytes + keptBytes, sizeBytes - keptBytes,
        [&](uint64_t offsetBytes, std::span<std::byte> piece) {
          return program.readStreamed(
              constant, fromBytes + keptBytes + offsetBytes, piece);
        });
  }

  const LoadedProgram &program;
  const ArenaMap &arena;
  Transfer &transfer;
};

} // namespace

Result<bool> runUpload(const format::Command &command,
                       const LoadedProgram &program, const ArenaMap &arena,
                       Transfer &transfer) {
  Uploader uploader(program, arena, transfer);
  const auto *rows = std::get_if<format::UploadRows>(&command);
  SNUG_TRY(rows ? uploader.run(*rows)
                : uploader.run(std::get<format::Upload>(command)));
  return uploader.hasReadFile;
}

} // namespace snug::runtime
