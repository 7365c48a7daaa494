//===- KeptConstants.cpp - Streamed constants that the device holds -------===//
// The file's commands stay as they are. An upload of what the device holds is
// left out, or else is a copy within the device. The constant at which the room
// ends is kept in part, so that all of the room is used.
//===----------------------------------------------------------------------===//

#include "KeptConstants.h"

#include "snug/Format/DeviceBytes.h"
#include "snug/Format/Traffic.h"
#include "snug/Support/Sizes.h"
#include "snug/Support/Try.h"

#include <algorithm>
#include <numeric>

namespace snug::runtime {
namespace {

/// An upload takes as long to start as to copy this many bytes.
constexpr double uploadStartBytes = 16 << 10;
/// Few allocations, none of which is hard to find room for.
constexpr uint64_t maxKeptBlockBytes = 256 << 20;

/// The streamed constants, those that save most for their bytes first.
std::vector<uint32_t> rankConstants(const format::Program &program) {
  std::vector<double> savings(program.streamedConstants.size());
  auto add = [&](const auto *upload, double runs) {
    if (upload)
      savings[upload->constant] +=
          runs *
          (double(format::getUploadedBytes(*upload)) + uploadStartBytes) /
          double(program.streamedConstants[upload->constant].stored.sizeBytes);
  };
  for (const format::Entry &entry : program.entries)
    format::forEachRun(entry, [&](const format::Command &command, double runs) {
      add(std::get_if<format::Upload>(&command), runs);
      add(std::get_if<format::UploadRows>(&command), runs);
    });
  std::vector<uint32_t> order(savings.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater<>(), [&](uint32_t constant) {
    return savings[constant];
  });
  return order;
}

} // namespace

/// Gives the sizes of the blocks.
std::vector<uint64_t> KeptConstants::choose(const format::Program &program,
                                            const Target &target,
                                            uint64_t roomBytes) {
  uint64_t granuleBytes =
      std::max(format::getAllocationBytes(1, target), alignmentBytes);
  uint64_t maxBytes = roundDown(target.maxAllocationBytes, granuleBytes);
  roomBytes = roundDown(roomBytes, granuleBytes);
  places.resize(program.streamedConstants.size());
  std::vector<uint64_t> sizes = {0};
  for (uint32_t constant : rankConstants(program)) {
    uint64_t wantedBytes = program.streamedConstants[constant].stored.sizeBytes;
    if (sizes.back() != 0 &&
        !fitsWithin(sizes.back(), wantedBytes,
                    std::min(maxKeptBlockBytes, maxBytes))) {
      roomBytes -= roundUp(sizes.back(), granuleBytes);
      sizes.push_back(0);
    }
    uint64_t sizeBytes =
        std::min(wantedBytes, std::min(roomBytes, maxBytes) - sizes.back());
    places[constant] = {uint32_t(sizes.size() - 1), sizes.back(), sizeBytes};
    sizes.back() += roundUp(sizeBytes, alignmentBytes);
  }
  return sizes;
}

Status KeptConstants::load(Context &context, const format::Reader &file,
                           uint64_t roomBytes) {
  const format::Program &program = file.getProgram();
  if (roomBytes == 0 || program.streamedConstants.empty())
    return {};
  alignmentBytes = program.requirements.alignmentBytes;
  for (uint64_t sizeBytes : choose(program, context.getTarget(), roomBytes)) {
    SNUG_TRY_LET(block, Buffer::create(context, sizeBytes, Placement::Device));
    blocks.push_back(std::move(block));
  }
  uint64_t stagingBytes = format::getCallStagingBytes(program);
  SNUG_TRY_LET(transfer,
               Transfer::create(context, std::max<uint64_t>(stagingBytes, 1)));
  for (uint32_t constant = 0; constant < places.size(); ++constant) {
    auto [block, startBytes] = locate(constant, 0);
    SNUG_TRY(transfer.fillPieces(
        block, startBytes, getKeptBytes(constant),
        [&](uint64_t offsetBytes, std::span<std::byte> piece) {
          return file.readPart(program.streamedConstants[constant], offsetBytes,
                               piece);
        }));
  }
  return transfer.flush();
}

bool KeptConstants::replaces(const format::Upload &upload) const {
  return upload.readerStep != 0 &&
         fitsWithin(upload.constantOffsetBytes, upload.sizeBytes,
                    getKeptBytes(upload.constant)) &&
         upload.constantOffsetBytes % alignmentBytes == 0 &&
         upload.arenaOffsetBytes % alignmentBytes == 0;
}

} // namespace snug::runtime
