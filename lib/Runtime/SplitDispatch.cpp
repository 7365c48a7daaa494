//===- SplitDispatch.cpp - Cut a long dispatch into pieces ----------------===//
// Workgroups are independent, and vkCmdDispatchBase gives each the id that it
// has in the whole, so a kernel cannot tell unless it asks how many there are.
//===----------------------------------------------------------------------===//

#include "SplitDispatch.h"

#include "Spirv.h"
#include "snug/Support/Sizes.h"

#include <algorithm>

namespace snug::runtime {
namespace {

/// Each piece is recorded, so an absurd `work` must not exhaust the host.
constexpr uint64_t maxPieceCount = 4096;

uint64_t divideRoundingUp(uint64_t a, uint64_t b) {
  return a / b + (a % b != 0);
}

bool readsWorkgroupCount(std::span<const uint32_t> kernel) {
  constexpr uint32_t builtIn = 11, numWorkgroups = 24;
  bool isRead = false;
  spirv::forEachInstruction(kernel, [&](spirv::Instruction each) {
    isRead |= each.op == spirv::OpDecorate && each.getOperand(1) == builtIn &&
              each.getOperand(2) == numWorkgroups;
  });
  return isRead;
}

} // namespace

std::vector<Piece> splitDispatch(const format::Program &program,
                                 const format::Dispatch &dispatch,
                                 uint64_t work, uint64_t maxWork) {
  auto [x, y, z] = dispatch.workgroups;
  uint64_t groupCount = multiplySaturating(uint64_t{x} * y, z);
  auto isEmpty = [](const format::Range &range) {
    return range.sizeBytes == 0;
  };
  if (groupCount == 0 || std::ranges::all_of(dispatch.bindings, isEmpty))
    return {};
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
