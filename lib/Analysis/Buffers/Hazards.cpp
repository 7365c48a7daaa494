//===- Hazards.cpp - Where dispatches need barriers -----------------------===//
// Each conflict needs a barrier somewhere between its two dispatches. Putting
// it as late as possible lets it serve the most later conflicts too.
// Cost: quadratic in the longest run of dispatches without a barrier.
//===----------------------------------------------------------------------===//

#include "snug/Analysis/Buffers/Hazards.h"

#include <algorithm>

using namespace snug;

static bool conflict(const Access &left, const Access &right) {
  return (left.writes || right.writes) && left.memory == right.memory &&
         std::max(left.beginByte, right.beginByte) <
             std::min(left.endByte, right.endByte);
}

std::vector<size_t>
snug::placeBarriers(const std::vector<std::vector<Access>> &dispatches) {
  std::vector<size_t> barriers;
  std::vector<Access> sinceBarrier;
  for (size_t position = 0; position < dispatches.size(); ++position) {
    const std::vector<Access> &accesses = dispatches[position];
    if (std::ranges::find_first_of(sinceBarrier, accesses, conflict) !=
        sinceBarrier.end()) {
      barriers.push_back(position);
      sinceBarrier.clear();
    }
    sinceBarrier.insert(sinceBarrier.end(), accesses.begin(), accesses.end());
  }
  return barriers;
}
