//===- Packing.cpp - Between dense bytes and a bound's strides ------------===//
// The host does the packing. Where memory is not unified, the gaps between rows
// travel along, since a copy command for each row could mean millions of them.
// So a part never takes more submissions than the whole tensor would.
//===----------------------------------------------------------------------===//

#include "Packing.h"

#include "Poison.h"
#include "snug/Support/Try.h"

#include <algorithm>
#include <cstring>

namespace snug::runtime {
namespace {

/// Walks the bytes of a part in order, one contiguous run at a time.
class RunCursor {
public:
  explicit RunCursor(const TensorPart &part) : shape(part.shape) {
    uint64_t strideBytes = format::getElementBytes(part.tensor.type);
    runBytes = endBytes = strideBytes;
    for (size_t axis = shape.size(); axis-- > 0;) {
      // A run takes in whole dimensions, and the first that is not whole.
      if (outerRank == 0) {
        runBytes *= shape[axis];
        outerRank = shape[axis] == part.tensor.shape[axis] ? 0 : axis;
      }
      strides[axis] = strideBytes;
      endBytes += (shape[axis] - 1) * strideBytes;
      strideBytes *= part.tensor.shape[axis];
    }
    if (format::countElements(shape) == 0)
      endBytes = 0;
  }

  /// In the tensor: of the next byte, and past the last.
  uint64_t getOffsetBytes() const { return runOffsetBytes + doneBytes; }
  uint64_t getEndBytes() const { return endBytes; }

  /// Calls `copy(offsetBytes, denseOffsetBytes, sizeBytes)` for all that is
  /// left before `limitBytes`.
  void advanceTo(uint64_t limitBytes, auto copy) {
    while (getOffsetBytes() < std::min(limitBytes, endBytes)) {
      uint64_t sizeBytes =
          std::min(runBytes - doneBytes, limitBytes - getOffsetBytes());
      copy(getOffsetBytes(), denseOffsetBytes, sizeBytes);
      denseOffsetBytes += sizeBytes;
      doneBytes += sizeBytes;
      if (doneBytes == runBytes && getOffsetBytes() != endBytes)
        startNextRun();
    }
  }

private:
  void startNextRun() {
    doneBytes = 0;
    size_t axis = outerRank - 1;
    for (; indices[axis] + 1 == shape[axis]; --axis)
      runOffsetBytes -= std::exchange(indices[axis], 0) * strides[axis];
    ++indices[axis];
    runOffsetBytes += strides[axis];
  }

  std::span<const uint64_t> shape;
  std::array<uint64_t, format::maxRank> strides = {};
  /// Of the current run, in the `outerRank` dimensions that runs do not span.
  std::array<uint64_t, format::maxRank> indices = {};
  size_t outerRank = 0;
  uint64_t runBytes = 0;
  uint64_t endBytes = 0;
  uint64_t runOffsetBytes = 0;
  /// Of the current run.
  uint64_t doneBytes = 0;
  uint64_t denseOffsetBytes = 0;
};

} // namespace

Status writePart(Transfer &transfer, const TensorPart &part,
                 std::span<const std::byte> dense, bool poisonsRest) {
  RunCursor cursor(part);
  uint64_t endBytes =
      poisonsRest ? format::getTensorBytes(part.tensor) : cursor.getEndBytes();
  for (uint64_t begin = 0; begin < endBytes;) {
    SNUG_TRY_LET(piece, transfer.openPiece(part.start.buffer,
                                           part.start.offsetBytes + begin,
                                           endBytes - begin));
    if (poisonsRest)
      std::memset(piece.data(), static_cast<uint8_t>(poisonWord), piece.size());
    cursor.advanceTo(begin + piece.size(),
                     [&](uint64_t to, uint64_t from, uint64_t sizeBytes) {
                       std::memcpy(&piece[to - begin], &dense[from], sizeBytes);
                     });
    begin = poisonsRest ? begin + piece.size() : cursor.getOffsetBytes();
  }
  return {};
}

Status readPart(Transfer &transfer, const TensorPart &part,
                std::span<std::byte> dense) {
  RunCursor cursor(part);
  while (cursor.getOffsetBytes() < cursor.getEndBytes()) {
    uint64_t begin = cursor.getOffsetBytes();
    SNUG_TRY_LET(piece, transfer.readPiece(part.start.buffer,
                                           part.start.offsetBytes + begin,
                                           cursor.getEndBytes() - begin));
    cursor.advanceTo(begin + piece.size(),
                     [&](uint64_t from, uint64_t to, uint64_t sizeBytes) {
                       std::memcpy(&dense[to], &piece[from - begin], sizeBytes);
                     });
  }
  return {};
}

} // namespace snug::runtime
