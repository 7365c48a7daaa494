//===- SplitDispatch.cpp - Cut a long dispatch into pieces ----------------===//
// Workgroups are independent, and vkCmdDispatchBase gives each the id that it
// has in the whole, so a kernel cannot tell unless it asks how many there are.
//===----------------------------------------------------------------------===//

#include "SplitDispatch.h"

#include "snug/Support/Sizes.h"

#include <algorithm>
#include <cmath>

namespace snug::runtime {
namespace {

/// Each piece is recorded, so an absurd `work` must not exhaust the host.
constexpr uint64_t maxPieceCount = 4096;

uint64_t divideRoundingUp(uint64_t a, uint64_t b) {
  return a / b + (a % b != 0);
}

bool readsWorkgroupCount(std::span<const uint32_t> spirv) {
  constexpr size_t headerWords = 5;
  // OpDecorate of four words: the target, BuiltIn and NumWorkgroups.
  constexpr uint32_t decorate = 4 << 16 | 71;
  constexpr uint32_t builtIn = 11;
  constexpr uint32_t numWorkgroups = 24;
  for (size_t at = headerWords; at + 3 < spirv.size();
       at += std::max(1U, spirv[at] >> 16))
    if (spirv[at] == decorate && spirv[at + 2] == builtIn &&
        spirv[at + 3] == numWorkgroups)
      return true;
  return false;
}

} // namespace

// A product of matrices with a, b and c elements takes sqrt(abc) multiply-adds.
// For a kernel that only moves data, each byte counts as one.
uint64_t getWork(const format::Dispatch &dispatch) {
  if (dispatch.work != 0)
    return dispatch.work;
  uint64_t totalBytes = 0;
  std::array<uint64_t, 3> largest = {0, 0, 0};
  for (const format::Range &range : dispatch.bindings) {
    totalBytes = addSaturating(totalBytes, range.sizeBytes);
    uint64_t &least = *std::ranges::min_element(largest);
    least = std::max(least, range.sizeBytes / sizeof(float));
  }
  double product = std::sqrt(static_cast<double>(largest[0]) *
                             static_cast<double>(largest[1]) *
                             static_cast<double>(largest[2]));
  return std::max(totalBytes, static_cast<uint64_t>(std::min(product, 0x1p63)));
}

std::vector<Piece> splitDispatch(const format::Program &program,
                                 const format::Dispatch &dispatch,
                                 uint64_t maxWork) {
  auto [x, y, z] = dispatch.workgroups;
  uint64_t groupCount = multiplySaturating(uint64_t{x} * y, z);
  auto isEmpty = [](const format::Range &range) {
    return range.sizeBytes == 0;
  };
  if (groupCount == 0 || std::ranges::all_of(dispatch.bindings, isEmpty))
    return {};
  uint64_t work = getWork(dispatch);
  if (work <= maxWork ||
      readsWorkgroupCount(program.kernels[dispatch.kernel].spirv))
    return {{.count = dispatch.workgroups, .work = work}};

  uint64_t groupWork = divideRoundingUp(work, groupCount);
  uint64_t room = std::max(maxWork / groupWork,
                           divideRoundingUp(groupCount, maxPieceCount));
  std::array<uint32_t, 3> box = {};
  for (size_t axis = 0; axis < box.size(); ++axis) {
    box[axis] = std::clamp<uint64_t>(room, 1, dispatch.workgroups[axis]);
    room /= dispatch.workgroups[axis];
  }
  std::vector<Piece> pieces;
  for (uint64_t k = 0; k < z; k += box[2]) {
    for (uint64_t j = 0; j < y; j += box[1]) {
      for (uint64_t i = 0; i < x; i += box[0]) {
        Piece &piece = pieces.emplace_back(Piece{.work = groupWork});
        std::array<uint64_t, 3> first = {i, j, k};
        for (size_t axis = 0; axis < box.size(); ++axis) {
          piece.first[axis] = first[axis];
          piece.count[axis] = std::min(box[axis], dispatch.workgroups[axis] -
                                                      piece.first[axis]);
          piece.work = multiplySaturating(piece.work, piece.count[axis]);
        }
      }
    }
  }
  return pieces;
}

} // namespace snug::runtime
